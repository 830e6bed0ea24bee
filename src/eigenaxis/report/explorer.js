(() => {
  "use strict";
  const byId = (id) => document.getElementById(id);
  const data = JSON.parse(byId("explorer-data").textContent);
  const [across, up, color] = ["x", "y", "color"].map((name) => byId("explorer-" + name));
  const rows = data.names.map((_, row) => row);

  // Plotly reads a subset of HTML in every label.
  const asText = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  const valueOf = (variable, row) => (variable.groups ? variable.groups[variable.values[row]] : variable.values[row]);
  const hasWebGL = () => Boolean(document.createElement("canvas").getContext("webgl"));
  const type = rows.length > 3000 && hasWebGL() ? "scattergl" : "scatter";
  const size = Math.max(3, Math.min(9, 170 / Math.sqrt(rows.length)));

  function hoverText(row, chosen) {
    const shown = data.variables.filter((variable, place) => place < 5 || variable === chosen);
    const lines = shown.map((variable) => asText(`${variable.name}: ${valueOf(variable, row) ?? "missing"}`));
    return [`<b>${asText(data.names[row])}</b>`, ...lines].join("<br>");
  }

  function draw() {
    const [x, y] = [data.axes[across.value], data.axes[up.value]];
    const chosen = data.variables[color.value];
    const trace = (members, name, marker) => ({
      type,
      name: asText(name),
      mode: "markers",
      x: members.map((row) => x.values[row]),
      y: members.map((row) => y.values[row]),
      text: members.map((row) => hoverText(row, chosen)),
      hoverinfo: "text",
      marker: { size, opacity: 0.8, ...marker },
    });
    let traces = [trace(rows, "", { color: data.plain })];
    if (chosen?.groups) {
      traces = chosen.groups.map((name, code) => {
        const members = rows.filter((row) => chosen.values[row] === code);
        return trace(members, name, { color: chosen.colors[code], symbol: data.symbols[code % data.symbols.length] });
      });
    } else if (chosen) {
      const known = rows.filter((row) => chosen.values[row] !== null);
      const colorbar = { title: { text: asText(chosen.name), side: "right" }, thickness: 12, outlinewidth: 0 };
      traces = [
        trace(rows.filter((row) => chosen.values[row] === null), "", { color: data.grey }),
        trace(known, "", { color: known.map((row) => chosen.values[row]), colorscale: "Viridis", colorbar }),
      ];
    }
    const axis = (shown) => ({ title: { text: asText(shown.name) }, zerolinecolor: "#bbb", gridcolor: "#eef0f2" });
    const layout = {
      xaxis: axis(x),
      yaxis: axis(y),
      showlegend: Boolean(chosen?.groups),
      legend: { title: { text: asText(chosen?.name ?? "") }, itemsizing: "constant" },
      hovermode: "closest",
      hoverlabel: { align: "left" },
      margin: { t: 30, r: 10, b: 50, l: 60 },
      font: { family: "system-ui, sans-serif", size: 13 },
    };
    const buttons = [["zoom2d", "pan2d", "resetScale2d", "toImage"]];
    Plotly.react("explorer", traces, layout, { responsive: true, displaylogo: false, modeBarButtons: buttons });
  }

  data.axes.forEach(({ name }, place) => [across, up].forEach((menu) => menu.add(new Option(name, place))));
  data.variables.forEach(({ name }, place) => color.add(new Option(name, place)));
  color.add(new Option("none", -1));
  [across.value, up.value, color.value] = data.start;
  [across, up, color].forEach((menu) => menu.addEventListener("change", draw));
  draw();
})();
