// The table of pods. Only one page of it is ever in the document, however many there are.

const PAGE_ROWS = 50;
const CHANGE_TONES = { began_waiting: "worse", stopped_waiting: "better", moved: "after" };
const STATE_TONES = { running: "better", unschedulable: "worse", gated: "gated", pending: "backoff" };
const pods = data.pods;
const lastSide = data.sides.at(-1);
const listing = { filter: 0, found: [], first: 0, searchable: null, choose: null };

const changeOf = (pod) => text(pods.change[pod]);
const isWaiting = (pod) => lastSide.state[pod] !== NONE && lastSide.node[pod] === NONE;
const pill = (tone, label) => label && el("span", { class: `change ${tone ?? ""}` }, label);
const stateOf = (pod) => text(lastSide.state[pod]);
const reasonOf = (pod) => text(pods.why[pod]) || text(lastSide.message[pod]);

const nodeName = (name) => name !== NONE && el("span", { title: text(name) }, nodeLabel(name));
const reasonCell = (pod) => el("span", { class: "faint" }, reasonOf(pod));

function waitOf(side, pod) {
  return side.scheduled[pod] === null ? "–" : spellTime(side.scheduled[pod] - side.created[pod]);
}

const placeColumn = (side) => [
  side.label,
  "14%",
  (pod) => nodeName(side.node[pod]) || (side.state[pod] === NONE ? "–" : pill("", "never placed")),
];

/** Each column's heading, width and content. */
const COLUMNS = [
  ...(compared
    ? [
        ...data.sides.map(placeColumn),
        ["Change", "11%", (pod) => pill(CHANGE_TONES[changeOf(pod)], data.changes[changeOf(pod)])],
      ]
    : [
        ["Owner", "16%", (pod) => text(pods.owner[pod]) || "–"],
        ["Node", "14%", (pod) => nodeName(lastSide.node[pod]) || "–"],
        ["State", "11%", (pod) => pill(STATE_TONES[stateOf(pod)], stateOf(pod))],
        ["Waited", "7%", (pod) => waitOf(lastSide, pod)],
      ]),
  [...(compared ? ["Why", "37%"] : ["Why it has no node", "29%"]), reasonCell],
];

/** The lists to choose from, as [label, pods]. In the first, those that changed lead. */
function podLists() {
  const all = pods.name.map((_, pod) => pod);
  const changes = Object.entries(data.changes).map(([change, label]) => [
    label[0].toUpperCase() + label.slice(1),
    all.filter((pod) => changeOf(pod) === change),
  ]);
  const unchanged = all.filter((pod) => pods.change[pod] === NONE);
  const lists = [...changes, ["Never placed", all.filter(isWaiting)]];
  return [
    ["All", changes.flatMap(([, list]) => list).concat(unchanged)],
    ...lists.filter(([, list]) => list.length),
  ];
}

const lists = podLists();

function searchableText(pod) {
  const places = data.sides.map((side) => `node:${text(side.node[pod])} ${text(side.state[pod])}`);
  const name = `${text(pods.namespace[pod])}/${pods.name[pod]}`;
  return `${name} ${text(pods.owner[pod])} ${places.join(" ")} ${reasonOf(pod)}`.toLowerCase();
}

function findPods() {
  // `node:NAME` is for that very node, where a plain word matches any part.
  const terms = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const wanted = terms.map((term) => (/^node:./.test(term) ? `${term} ` : term));
  listing.found = lists[listing.filter][1];
  if (wanted.length) {
    listing.searchable ??= pods.name.map((_, pod) => searchableText(pod));
    const matches = (pod) => wanted.every((term) => listing.searchable[pod].includes(term));
    listing.found = listing.found.filter(matches);
  }
  showPage(0);
}

function podRow(pod) {
  const namespace = el("span", { class: "faint" }, `${text(pods.namespace[pod])}/`);
  const attributes = { type: "button", "aria-expanded": false, title: text(pods.owner[pod]) };
  const opener = el("button", attributes, namespace, pods.name[pod]);
  const cells = COLUMNS.map(([, , content]) => el("td", {}, content(pod)));
  const row = el("tr", { class: "pod" }, el("td", {}, opener), cells);
  let detail = null;
  row.onclick = () => {
    detail?.remove();
    detail = detail ? null : podDetail(pod, COLUMNS.length + 1);
    if (detail) row.after(detail);
    opener.setAttribute("aria-expanded", Boolean(detail));
  };
  return row;
}

function showPage(first) {
  const total = listing.found.length;
  const last = Math.min(total, first + PAGE_ROWS);
  listing.first = first;
  byId("pod-table").tBodies[0].replaceChildren(...listing.found.slice(first, last).map(podRow));
  const range = total > PAGE_ROWS ? `${spell(first + 1)} to ${spell(last)} of ` : "";
  byId("count").textContent = total ? range + counted(total, "pod") : "No pod matches.";
  byId("previous").disabled = first === 0;
  byId("next").disabled = last === total;
  byId("previous").hidden = byId("next").hidden = total <= PAGE_ROWS;
}

function showPodsOn(node) {
  byId("search").value = `node:${node}`;
  listing.choose(0);
  hideTip();
  byId("pods").scrollIntoView();
}

function showPods() {
  const heads = COLUMNS.map(([label, width]) => el("th", { style: `width:${width}` }, label));
  byId("pod-table").tHead.append(el("tr", {}, el("th", {}, "Pod"), heads));
  const turn = (pages) => () => {
    showPage(listing.first + pages * PAGE_ROWS);
    byId("pods").scrollIntoView();
  };
  byId("previous").onclick = turn(-1);
  byId("next").onclick = turn(1);
  byId("search").oninput = findPods;
  const labels = lists.map(([label, list]) => [label, el("small", {}, spell(list.length))]);
  listing.choose = offerChoices(byId("filters"), labels, (chosen) => {
    listing.filter = chosen;
    findPods();
  });
  listing.choose(0);
}
