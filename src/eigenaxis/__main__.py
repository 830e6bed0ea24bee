from eigenaxis.cli.main import main

main()
