// The search, the fact list and the choice of facts to draw. It follows graph.js in one module.

const RELATION_COLORS = ["#1259b8", "#b4470b", "#0b7552", "#8a3ab0", "#b3235c", "#6b6500", "#0a6f86", "#7a4a2b"];
const FACT_BATCH_SIZE = 50;
const EVIDENCE_BATCH_SIZE = 20;
const PIXELS_PER_EDGE = 14000;
const MIN_EDGE_LIMIT = 12;
const MAX_EDGE_LIMIT = 80;
const MAX_OVERVIEW_DEGREE = 6;
const MAX_DRAWN_DEGREE = 20;
const ZOOM_FACTOR = 1.25;
const MAX_ZOOM_STEPS = 6;

const getElement = (id) => document.getElementById(id);
const { entities, facts } = JSON.parse(getElement("data").textContent);
const relationCounts = [...countValues(facts.map((fact) => fact.relation))].sort((a, b) => b[1] - a[1]);
const relationColors = new Map(relationCounts.map(([name], index) => [name, RELATION_COLORS[index % RELATION_COLORS.length]]));
const state = { entityId: null, matches: [], initialScale: 1, zoomSteps: 0, graphWidth: 0 };

function countValues(values) {
  const counts = new Map();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return counts;
}

function formatCount(count, singular, plural = `${singular}s`) {
  return `${count.toLocaleString("en")} ${count === 1 ? singular : plural}`;
}

/** Ignores case and diacritics. */
function normalizeText(text) {
  return text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
}

/** Returns the facts that contain every word. Those that match in their triple come first. */
function searchFacts(candidates, query) {
  const words = normalizeText(query).split(/\s+/).filter(Boolean);
  if (!words.length) return candidates;
  const [tripleMatches, evidenceMatches] = [[], []];
  for (const fact of candidates) {
    fact.tripleText ??= normalizeText(`${entities[fact.head].name} ${fact.relation} ${entities[fact.tail].name}`);
    fact.fullText ??= fact.tripleText + normalizeText(fact.evidence.map((piece) => ` ${piece.document} ${piece.segments.join("")}`).join(""));
    if (words.every((word) => fact.tripleText.includes(word))) tripleMatches.push(fact);
    else if (words.every((word) => fact.fullText.includes(word))) evidenceMatches.push(fact);
  }
  return [...tripleMatches, ...evidenceMatches];
}

/** Of too many facts, selects the first ones of a search, and else a few around each hub. */
function selectDrawnFacts(matches, limit) {
  const degrees = countValues(matches.flatMap((fact) => [fact.head, fact.tail]));
  if (matches.length <= limit && Math.max(...degrees.values()) <= MAX_DRAWN_DEGREE) return matches;
  const isOverview = state.entityId === null && !getElement("search").value.trim();
  const getHubDegree = (fact) => Math.max(degrees.get(fact.head), degrees.get(fact.tail));
  const ranked = isOverview ? matches.toSorted((a, b) => getHubDegree(b) - getHubDegree(a)) : matches;
  const maxDegree = isOverview && matches.length > limit ? MAX_OVERVIEW_DEGREE : MAX_DRAWN_DEGREE;
  const drawnDegrees = new Map();
  const selected = [];
  for (const fact of ranked) {
    if ([fact.head, fact.tail].some((id) => drawnDegrees.get(id) >= maxDegree)) continue;
    for (const id of [fact.head, fact.tail]) drawnDegrees.set(id, (drawnDegrees.get(id) ?? 0) + 1);
    if (selected.push(fact) === limit) break;
  }
  return selected;
}

function renderGraph() {
  const container = getElement("graph");
  const capacity = Math.round((container.offsetWidth * container.offsetHeight) / PIXELS_PER_EDGE);
  const drawn = selectDrawnFacts(state.matches, Math.min(MAX_EDGE_LIMIT, Math.max(MIN_EDGE_LIMIT, capacity)));
  getElement("graph-status").textContent =
    drawn.length < state.matches.length
      ? `${drawn.length} of ${formatCount(state.matches.length, "fact")} drawn. Search or select to see others.`
      : "Select an entity or a relation to see its evidence.";
  const nodes = [...new Set(drawn.flatMap((fact) => [fact.head, fact.tail]))].map((id) => {
    const { name, type } = entities[id];
    return { id, label: name, title: type ? `${name} (${type})` : name, isSelected: id === state.entityId };
  });
  const edges = drawn.map((fact) => ({ source: fact.head, target: fact.tail, label: fact.relation, color: relationColors.get(fact.relation), fact }));
  state.initialScale = drawGraph(container, {
    nodes,
    edges,
    onSelectNode: (node) => selectEntity(node.isSelected ? null : node.id),
    onSelectEdge: (edge) => renderFactList(edge.fact),
  });
  state.zoomSteps = 0;
  state.graphWidth = container.offsetWidth;
}

function zoomGraph(stepCount) {
  state.zoomSteps = Math.max(-MAX_ZOOM_STEPS, Math.min(MAX_ZOOM_STEPS, state.zoomSteps + stepCount));
  setGraphScale(getElement("graph"), state.initialScale * ZOOM_FACTOR ** state.zoomSteps);
}

function createElement(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

/** Appends the first `count` of `items`, and a button that appends the next `batchSize`. */
function appendBatch(parent, items, count, batchSize, createItem, noun) {
  parent.append(...items.slice(0, count).map(createItem));
  if (items.length <= count) return;
  const button = createElement("button", "more", formatCount(items.length - count, `more ${noun}`));
  button.addEventListener("click", () => {
    button.remove();
    appendBatch(parent, items.slice(count), batchSize, batchSize, createItem, noun);
  });
  parent.append(button);
}

function createEntityLink(id) {
  const link = Object.assign(createElement("a", "entity", entities[id].name), { href: "#", dir: "auto" });
  link.addEventListener("click", (event) => {
    event.preventDefault();
    selectEntity(id);
  });
  return link;
}

function createEvidence({ document: documentName, page, antecedents, segments }) {
  return createElement(
    "blockquote",
    "",
    ...antecedents.map((sentence) => createElement("span", "antecedent", `${sentence} … `)),
    ...segments.map((segment, index) => (index % 2 ? createElement("mark", "", segment) : segment)),
    createElement("cite", "", page === null ? documentName : `${documentName}, page ${page}`),
  );
}

function createFactItem(fact, isSelected) {
  const relation = createElement("span", "relation", fact.relation);
  relation.style.color = relationColors.get(fact.relation);
  const triple = createElement("span", "", createEntityLink(fact.head), " ", relation, " ", createEntityLink(fact.tail));
  const score = Object.assign(createElement("span", "score", fact.score.toFixed(2)), { title: "Score" });
  const item = createElement("li", isSelected ? "selected" : "", createElement("div", "triple", triple, score));
  appendBatch(item, fact.evidence, isSelected ? EVIDENCE_BATCH_SIZE : 1, EVIDENCE_BATCH_SIZE, createEvidence, "mention");
  return item;
}

/** `selectedFact` is listed first, with more of its evidence. */
function renderFactList(selectedFact = null) {
  const listed = selectedFact ? [selectedFact, ...state.matches.filter((fact) => fact !== selectedFact)] : state.matches;
  getElement("facts").replaceChildren();
  const createItem = (fact) => createFactItem(fact, fact === selectedFact);
  appendBatch(getElement("facts"), listed, FACT_BATCH_SIZE, FACT_BATCH_SIZE, createItem, "fact");
  getElement("fact-scroller").scrollTop = 0;
}

function renderPage() {
  const [query, relation] = [getElement("search").value, getElement("relation").value];
  const { entityId } = state;
  const candidates = facts.filter(
    (fact) => (!relation || fact.relation === relation) && (entityId === null || fact.head === entityId || fact.tail === entityId),
  );
  state.matches = searchFacts(candidates, query);
  const isFiltered = Boolean(query || relation) || entityId !== null;
  getElement("reset").disabled = !isFiltered;
  getElement("fact-status").textContent = isFiltered
    ? `${state.matches.length.toLocaleString("en")} of ${formatCount(facts.length, "fact")}${entityId === null ? "" : `, about ${entities[entityId].name}`}`
    : `${formatCount(facts.length, "fact")}, ${formatCount(entities.length, "entity", "entities")}`;
  renderFactList();
  renderGraph();
}

function selectEntity(entityId) {
  state.entityId = entityId;
  getElement("search").value = "";
  renderPage();
}

getElement("relation").append(...relationCounts.map(([name, count]) => new Option(`${name} (${count.toLocaleString("en")})`, name)));
getElement("relation").addEventListener("change", renderPage);
getElement("search").addEventListener("input", () => {
  state.entityId = null;
  renderPage();
});
getElement("reset").addEventListener("click", () => {
  getElement("relation").value = "";
  selectEntity(null);
});
getElement("zoom-in").addEventListener("click", () => zoomGraph(1));
getElement("zoom-out").addEventListener("click", () => zoomGraph(-1));
// A phone's keyboard changes only the height, which must not reset the view.
addEventListener("resize", () => getElement("graph").offsetWidth !== state.graphWidth && renderGraph());
renderPage();
