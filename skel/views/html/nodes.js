// The map of nodes. Loads are summed from the pods, so it can show any moment.

const MOST_NAMED_NODES = 48;
const metrics = [...data.resources, "pods"];
const nodeLabel = (name) => data.labels[name] ?? text(name);
const within = (time, start, end) => start !== null && start <= time && (end === null || time < end);

/** For each node that is there at `time`, by its name's number: its room and its load. */
function loadsAt(side, time) {
  const loads = new Map();
  for (const [name, start, end, room] of side.nodes) {
    if (within(time, start, end)) loads.set(name, { room, load: room.map(() => 0) });
  }
  side.node.forEach((name, pod) => {
    const load = within(time, side.scheduled[pod], side.ended[pod]) && loads.get(name)?.load;
    if (!load) return;
    data.requests[side.requests[pod]].forEach((amount, at) => (load[at] += amount));
    load[load.length - 1]++;
  });
  return loads;
}

function nodeCell(name, node, metric, named) {
  const share = node?.room[metric] ? node.load[metric] / node.room[metric] : 0;
  const pods = node?.load.at(-1) ?? 0;
  // A faint load should still stand apart from none.
  const shade = named || !share ? share : 0.12 + 0.88 * share;
  const attributes = {
    class: node ? "node" : "node absent",
    style: `--load:${Math.round(Math.min(1, shade) * 100)}%`,
    "data-name": name,
  };
  if (!named) return el("div", attributes);
  const percent = node?.room[metric] ? `${Math.round(share * 100)}%` : "–";
  const note = el("small", {}, node ? counted(pods, "pod") : "absent");
  const parts = [el("span", {}, nodeLabel(name)), el("b", {}, percent, note), el("i")];
  return el("button", { ...attributes, type: "button" }, parts);
}

function nodeMap(side, names, time, metric) {
  const loads = loadsAt(side, time);
  const named = names.length <= MOST_NAMED_NODES;
  const size = named ? 148 : Math.max(4, Math.min(26, Math.floor(Math.sqrt(15e4 / names.length))));
  const style = `--size:${size}px;--gap:${named ? 8 : size > 12 ? 3 : 1}px`;
  const map = el("div", { class: named ? "map named" : "map", style });
  for (const name of names) map.append(nodeCell(name, loads.get(name), metric, named));

  const nameUnder = (event) => Number(event.target.closest(".node")?.dataset.name ?? NONE);
  map.onpointermove = (event) => {
    const name = nameUnder(event);
    if (name === NONE) return hideTip();
    const node = loads.get(name);
    const row = (resource, at) => {
      const room = node.room[at] ? ` of ${spellAmount(resource, node.room[at])}` : "";
      return [resourceName(resource), spellAmount(resource, node.load[at]) + room];
    };
    showTip(event, text(name), node ? metrics.map(row) : [["not in the cluster", ""]]);
  };
  map.onpointerleave = hideTip;
  map.onclick = (event) => nameUnder(event) !== NONE && showPodsOn(text(nameUnder(event)));

  const title = compared ? el("span", { class: `dot ${side.tone}` }, side.label) : "Requests";
  const note = el("span", { class: "faint" }, `${counted(loads.size, "node")} at ${spellTime(time)}`);
  return el("div", { class: "card" }, el("h3", {}, title, note), map);
}

function showNodes() {
  // Both maps have every node, in the same place.
  const names = [...new Set(data.sides.flatMap((side) => side.nodes.map(([name]) => name)))];
  const [peak, moment] = [byId("peak"), byId("moment")];
  let metric = 0;
  let atPeak = true;
  let frame;
  const draw = () => {
    peak.setAttribute("aria-pressed", atPeak);
    if (atPeak) moment.value = data.sides.at(-1).peak;
    const timeOf = (side) => (atPeak ? side.peak : Math.min(side.duration, Number(moment.value)));
    byId("maps").replaceChildren(
      ...data.sides.map((side) => nodeMap(side, names, timeOf(side), metric)),
    );
  };
  const redraw = (peakWanted) => () => {
    atPeak = peakWanted;
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(draw);
  };
  moment.max = Math.ceil(duration);
  moment.oninput = redraw(false);
  peak.onclick = redraw(true);
  byId("clock").hidden = !duration;
  offerChoices(byId("metrics"), metrics.map(resourceName), (chosen) => {
    metric = chosen;
    draw();
  })(0);
}
