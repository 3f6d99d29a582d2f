// Step charts of the timeline. A series is { label, tone, side, values, limit }.

const CHART = { height: 150, top: 12, bottom: 20, left: 46, right: 6 };
const TIME_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200];
const DAY = 86400;
const blankDrawing = byId("drawing").content.firstElementChild;
const shape = (tag, attributes, ...children) =>
  fill(document.createElementNS(blankDrawing.namespaceURI, tag), attributes, children);

/** The last state would have no width, so the axis runs a little past it. */
const timeSpan = duration * 1.04 || 1;

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= least);
}

function valueTicks(highest, resource) {
  const least = (highest || 1) / 4;
  let step = inBytes(resource) ? 2 ** Math.ceil(Math.log2(least)) : roundStep(least);
  if (resource !== "cpu") step = Math.max(1, step);
  return Array.from({ length: Math.ceil((highest || 1) / step) + 1 }, (_, at) => at * step);
}

function timeTicks(width) {
  const least = duration / Math.max(2, width / 70);
  const step = TIME_STEPS.find((each) => each >= least) ?? Math.max(1, roundStep(least / DAY)) * DAY;
  return Array.from({ length: Math.floor(duration / step) + 1 }, (_, at) => at * step);
}

const endOf = (side) => side.duration + timeSpan - duration;

function stepPoints(side, values, x, y) {
  const times = side.timeline.t;
  return values.flatMap((value, at) => [
    `${x(times[at])},${y(value)}`,
    `${x(times[at + 1] ?? endOf(side))},${y(value)}`,
  ]);
}

/** Each series gets the `floor` and `top` between which it is drawn. */
function layered(series, stacked) {
  let floor;
  return series.map((each) => {
    if (!stacked || !floor) floor = each.values.map(() => 0);
    const layer = { ...each, floor, top: each.values.map((value, at) => value + floor[at]) };
    floor = layer.top;
    return layer;
  });
}

const highestOf = (layers) => Math.max(0, ...layers.flatMap((layer) => layer.top));

function drawChart(svg, chart) {
  const width = svg.clientWidth;
  const layers = layered(chart.series, chart.stacked);
  const ticks = valueTicks(chart.highest ?? highestOf(layers), chart.resource);
  const [right, base] = [width - CHART.right, CHART.height - CHART.bottom];
  const x = (time) => +(CHART.left + (time / timeSpan) * (right - CHART.left)).toFixed(1);
  const y = (value) => +(base - (value / ticks.at(-1)) * (base - CHART.top)).toFixed(1);
  const label = (at, anchor, words) => shape("text", { ...at, "text-anchor": anchor }, words);

  svg.replaceChildren();
  for (const tick of ticks) {
    const short = ticks[1] >= 5000 && !inBytes(chart.resource) && tick > 0;
    const amount = short ? `${spell(tick / 1000)}k` : spellAmount(chart.resource, tick);
    svg.append(shape("line", { x1: CHART.left, x2: right, y1: y(tick), y2: y(tick) }));
    svg.append(label({ x: CHART.left - 7, y: y(tick) + 4 }, "end", amount));
  }
  for (const tick of timeTicks(width)) {
    svg.append(label({ x: x(tick), y: base + 16 }, "middle", spellTime(tick)));
  }
  for (const { side, tone, limit, floor, top } of layers) {
    const edge = stepPoints(side, top, x, y);
    const outline = [...edge, ...stepPoints(side, floor, x, y).reverse()].join(" ");
    const area = `area ${tone} ${chart.stacked ? "stacked" : ""}`;
    if (!limit) svg.append(shape("polygon", { class: area, points: outline }));
    const line = `line ${tone} ${limit ? "limit" : ""}`;
    if (!chart.stacked) svg.append(shape("polyline", { class: line, points: edge.join(" ") }));
  }
  if (chart.stacked && !highestOf(layers)) {
    const middle = { x: (CHART.left + right) / 2, y: (CHART.top + base) / 2 - 8 };
    svg.append(label(middle, "middle", "No pod waited"));
  }

  const cursor = shape("line", { class: "cursor", y1: CHART.top, y2: base });
  svg.onpointermove = (event) => {
    const share = (event.clientX - svg.getBoundingClientRect().x - CHART.left) / (right - CHART.left);
    const exact = Math.min(duration, Math.max(0, share * timeSpan));
    const time = duration > 10 ? Math.round(exact) : exact;
    svg.append(fill(cursor, { x1: x(time), x2: x(time) }, []));
    const row = ({ label, tone, side, values }) => {
      const value = values[side.timeline.t.findLastIndex((at) => at <= time)];
      const over = time > endOf(side) || value === undefined;
      return [label, over ? "–" : spellAmount(chart.resource, value), tone];
    };
    showTip(event, `At ${spellTime(time)}`, chart.series.map(row));
  };
  svg.onpointerleave = () => {
    cursor.remove();
    hideTip();
  };
}

function usageChart(title, resource, [usedLabel, used], [limitLabel, limit]) {
  const series = (label, read, isLimit) =>
    data.sides.map((side) => ({
      label: compared ? `${side.label}, ${label}` : label,
      tone: side.tone,
      side,
      values: read(side.timeline),
      limit: isLimit,
    }));
  const key = data.sides.map((side) => [side.label.toLowerCase() || usedLabel, side.tone]);
  const [limits, usage] = [series(limitLabel, limit, true), series(usedLabel, used, false)];
  const [room, most] = [limits, usage].map((each) => highestOf(layered(each, false)));
  // A limit far above what is used would flatten the lines that matter, so it is only named.
  if (most && room > 5 * most) {
    const named = `of ${spellAmount(resource, room)}`;
    return { title, resource, series: usage, key: [...key, [named, "unmarked"]] };
  }
  return { title, resource, series: [...limits, ...usage], key: [...key, [limitLabel, "limit"]] };
}

function queueCharts() {
  const charts = data.sides.map((side) => {
    const queues = Object.entries(side.timeline.queues);
    return {
      title: compared ? `Waiting pods, ${side.label.toLowerCase()}` : "Waiting pods by queue",
      stacked: true,
      series: queues.map(([label, values]) => ({ label, tone: label, side, values })),
      key: queues.map(([label]) => [label, label]),
      size: compared ? "half" : "whole",
    };
  });
  const highest = Math.max(...charts.map((chart) => highestOf(layered(chart.series, true))));
  return charts.map((chart) => ({ ...chart, highest }));
}

function showCharts() {
  const usage = [
    usageChart("Nodes in use", "", ["in use", (t) => t.used], ["present", (t) => t.nodes]),
    ...data.resources.map((name, at) =>
      usageChart(
        `${name === "memory" ? "Memory" : resourceName(name)} requested`,
        name,
        ["requested", (t) => t.requested[at]],
        ["total", (t) => t.allocatable[at]],
      ),
    ),
  ];
  // Rows hold three charts or two, and none is left with a gap.
  const halves = [0, 4, 2][usage.length % 3];
  usage.slice(usage.length - halves).forEach((chart) => (chart.size = "half"));
  for (const chart of [...usage, ...queueCharts()]) {
    const svg = fill(blankDrawing.cloneNode(), { "aria-label": chart.title }, []);
    const key = chart.key.map(([label, tone]) => el("span", { class: `dot ${tone}` }, label));
    const caption = el("figcaption", {}, el("b", {}, chart.title), key);
    byId("charts").append(el("figure", { class: `card ${chart.size ?? ""}` }, caption, svg));
    drawChart(svg, chart);
    new ResizeObserver(() => drawChart(svg, chart)).observe(svg.parentNode);
  }
}
