"use strict";

// Okabe and Ito's colours, which stay apart with any colour vision. Past the last, lines get dashes.
const colours = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"];
const shapes = ["circle", "rect", "triangle", "rectRot"];
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });
const plain = new Intl.NumberFormat("en", { maximumSignificantDigits: 6 });

function label(value, index, ticks) {
  return ticks.at(-1).value < 1e5 ? plain.format(value) : compact.format(value).replace("B", "G");
}

// On a logarithmic axis: powers of ten, with 2 and 5 between them if there is room.
function logarithmicTicks(scale) {
  const steps = scale.max / scale.min > 2000 ? [1] : [1, 2, 5];
  const values = [];
  for (let power = Math.floor(Math.log10(scale.min)); 10 ** power <= scale.max; power++) {
    values.push(...steps.map((step) => step * 10 ** power));
  }
  const inside = values.filter((value) => value >= scale.min * 0.999 && value <= scale.max * 1.001);
  if (inside.length >= 3) scale.ticks = inside.map((value) => ({ value }));
}

function scaleFor(axis, values, fromZero) {
  const title = { display: true, text: axis.label };
  if (axis.categories.length > 0) return { type: "category", title };
  if (axis.logarithmic && values.every((value) => value > 0)) {
    return { type: "logarithmic", title, ticks: { callback: label }, afterBuildTicks: logarithmicTicks };
  }
  return { type: "linear", title, beginAtZero: fromZero, ticks: { callback: label } };
}

function datasetFor(chart, series, index) {
  const colour = colours[index % colours.length];
  const categories = chart.x.categories;
  return {
    label: series.name,
    data: series.points.map(([x, y]) => ({ x: categories.length > 0 ? categories[x] : x, y })),
    borderColor: colour,
    backgroundColor: colour,
    borderWidth: 1.5,
    borderDash: index < colours.length ? [] : [6, 3],
    pointStyle: shapes[index % shapes.length],
    pointRadius: series.points.length > 60 ? 0 : 3.5,
  };
}

function draw(canvas, chart) {
  const points = chart.series.flatMap((series) => series.points);
  return new Chart(canvas, {
    type: chart.x.categories.length > 0 ? "bar" : "line",
    data: {
      labels: chart.x.categories,
      datasets: chart.series.map((series, index) => datasetFor(chart, series, index)),
    },
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: "nearest", intersect: false },
      scales: {
        x: scaleFor(chart.x, points.map((point) => point[0]), false),
        y: scaleFor(chart.y, points.map((point) => point[1]), true),
      },
      plugins: { legend: { position: "bottom", labels: { usePointStyle: true, boxWidth: 7, boxHeight: 7 } } },
    },
  });
}

const canvases = document.querySelectorAll("canvas");
JSON.parse(document.getElementById("charts").textContent).forEach((chart, index) => {
  const drawn = draw(canvases[index], chart).getSortedVisibleDatasetMetas();
  canvases[index].dataset.points = drawn.reduce((sum, meta) => sum + meta.data.length, 0);
});
