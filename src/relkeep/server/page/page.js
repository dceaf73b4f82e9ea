// The three screens. Every action that calls the server runs in `runAction`, which then re-renders.

import { downloadFile, fetchJson, readTextFile } from "./api.js";
import { createElement, getSelectedSpan, getSpanText, highlightSpans } from "./dom.js";

const NO_RELATION = "(none)";
const QUEUE_SIZE = 8;
const SAMPLE_CHARACTERS = 12000; // of the documents, sampled for each /suggest request
const MAX_TEXT_CHARACTERS = 20000; // the text is predicted again after every model update
const MAX_HISTORY_ROWS = 10;

const state = {
  screen: "annotate",
  summary: { relations: [], lookalikes: [], mislabelled: [] }, // the response of /show
  accuracyByExampleCount: new Map(),
  text: "",
  isEditing: true,
  entities: [],
  selectedSpans: {}, // by role: head and tail
  facts: [],
  documents: [],
  queue: [],
  cardIndex: 0,
  labelledRecords: [], // those sent to /learn from this page
  undoStack: [], // the page state to restore at each undo
};

const getElement = (id) => document.getElementById(id);
const hasRelations = () => state.summary.relations.length > 0;
const getCards = () => ({ annotate: state.facts, review: state.queue })[state.screen] ?? [];
const getTexts = () => [...state.documents, ...(state.text ? [{ id: "text", text: state.text }] : [])];
const getRelation = (card) => card.relation ?? NO_RELATION;
const getPairStart = ({ h, t }) => Math.min(h.pos[0], t.pos[0]);
const formatCount = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const formatPercent = (fraction) => `${Math.round(100 * fraction)}%`;
const isSameSpan = (a, b) => `${a}` === `${b}`;
const isSamePair = (a, b) => a.text === b.text && isSameSpan(a.h.pos, b.h.pos) && isSameSpan(a.t.pos, b.t.pos);
const makeRecord = ({ text, h, t }, relation) => ({ text, h, t, relation });
const makeReversedRecord = ({ text, h, t }, relation) => ({ text, h: t, t: h, relation });
const getPairLabels = (pair) =>
  state.labelledRecords.filter((record) => isSamePair(record, pair)).map((record) => record.relation);

function setStatus(className, message) {
  Object.assign(getElement("status"), { className, textContent: message });
}

// Runs one action at a time, and shows the message that it returns or the error that it throws.
async function runAction(pendingMessage, action) {
  if (document.body.ariaBusy) return;
  document.body.ariaBusy = "true";
  setStatus("pending", pendingMessage);
  try {
    setStatus("", (await action()) ?? "");
  } catch (error) {
    setStatus("error", error.message);
  }
  renderPage();
  document.body.ariaBusy = null;
}

// Queries

async function refreshState() {
  state.summary = await fetchJson("show");
  const { estimated_accuracy: accuracy, estimated_from: exampleCount } = state.summary;
  for (const count of state.accuracyByExampleCount.keys())
    if (count > exampleCount) state.accuracyByExampleCount.delete(count);
  if (accuracy !== null) state.accuracyByExampleCount.set(exampleCount, accuracy);
  if (state.screen === "annotate") await predictFacts();
  if (state.screen === "review") await fillQueue();
}

async function predictFacts() {
  const { text } = state;
  Object.assign(state, { entities: [], facts: [] });
  if (!text || !hasRelations()) return;
  const labelledEntities = state.labelledRecords
    .filter((record) => record.text === text && record.relation !== NO_RELATION)
    .flatMap((record) => [record.h, record.t]);
  const predictedEntities = await fetchJson("entities", [{ text }]).then(([record]) => record.entities, () => []);
  const entitiesBySpan = new Map([...labelledEntities, ...predictedEntities].map((entity) => [`${entity.pos}`, entity]));
  state.entities = [...entitiesBySpan.values()];
  const facts = await fetchJson("predict", [{ text, entities: state.entities }], { explain: true, top: 1 });
  state.facts = facts.sort((a, b) => getPairStart(a) - getPairStart(b));
}

async function fillQueue() {
  if (!hasRelations()) state.queue = [];
  if (!hasRelations() || !getTexts().length || state.queue.length) return;
  const getEntity = (row, role) => ({
    name: row[role], pos: [row[`${role}_start`], row[`${role}_end`]], type: row[`${role}_type`],
  });
  const rows = await fetchJson("suggest", sampleParagraphs(), { count: QUEUE_SIZE });
  state.queue = rows.map((row) => ({ ...row, h: getEntity(row, "head"), t: getEntity(row, "tail") }));
}

// Returns random paragraphs, until they total at least SAMPLE_CHARACTERS.
function sampleParagraphs() {
  const paragraphs = getTexts().flatMap(({ text }) => text.split(/\n\s*\n/)).filter((text) => text.trim());
  const shuffled = paragraphs.map((text) => ({ text, sortKey: Math.random() })).sort((a, b) => a.sortKey - b.sortKey);
  const sample = [];
  let characterCount = 0;
  for (const { text } of shuffled) {
    if (characterCount >= SAMPLE_CHARACTERS) break;
    sample.push({ text });
    characterCount += text.length;
  }
  return sample;
}

// Model updates

function updateModel({ route, body = [], query, pendingMessage, successMessage, onSuccess }) {
  return runAction(pendingMessage, async () => {
    const { notes: warnings } = await fetchJson(route, body, query);
    state.undoStack.push({ labelledRecords: state.labelledRecords, queue: state.queue });
    onSuccess();
    await refreshState();
    return [successMessage, ...warnings].join(" · ");
  });
}

// `card` is the card being labelled, and undefined for a pair from the form.
function learnRecords(records, card) {
  return updateModel({
    route: "learn",
    body: records,
    pendingMessage: hasRelations() ? "Learning…" : "Learning… The first example also loads the encoder.",
    successMessage: "Learnt and saved",
    onSuccess() {
      const isReplaced = (oldRecord) => records.some((record) => isSamePair(record, oldRecord));
      state.labelledRecords = [...state.labelledRecords.filter((record) => !isReplaced(record)), ...records];
      state.queue = state.queue.filter((queuedCard) => queuedCard !== card);
      if (!card) clearSelectedSpans();
    },
  });
}

// Resolves to the entered name, or to "" if the dialog is cancelled.
async function promptForRelation(message, initialValue = "") {
  const dialog = getElement("relation-dialog");
  const input = getElement("dialog-input");
  getElement("dialog-message").textContent = message;
  input.value = initialValue;
  dialog.returnValue = "";
  dialog.showModal();
  input.select();
  await new Promise((resolve) => (dialog.onclose = resolve));
  return dialog.returnValue && input.value.trim();
}

// Replaces the card's relation with `newRelations`, and keeps the pair's other labels.
function relabelCard(card, newRelations, extraRecords = []) {
  const otherRelations = getPairLabels(card).filter((name) => name !== card.relation && name !== NO_RELATION);
  const relations = [...otherRelations, ...newRelations];
  const records = (relations.length ? relations : [NO_RELATION]).map((name) => makeRecord(card, name));
  return learnRecords([...records, ...extraRecords], card);
}

function acceptCard(card) {
  relabelCard(card, [getRelation(card)]);
}

function rejectCard(card) {
  const reversedRecord = makeReversedRecord(card, NO_RELATION);
  relabelCard(card, [], getPairLabels(reversedRecord).length ? [] : [reversedRecord]);
}

async function reverseCard(card) {
  const relation =
    getRelation(card) === NO_RELATION ? await promptForRelation("Their relation, the other way round:") : card.relation;
  if (relation) relabelCard(card, [], [makeReversedRecord(card, relation)]);
}

async function promptAndRelabelCard(card) {
  const relation = await promptForRelation(`The relation from ${card.h.name} to ${card.t.name}:`);
  if (relation) relabelCard(card, [relation]);
}

const CARD_ACTIONS = [
  { key: "a", label: "Accept", handler: acceptCard },
  { key: "x", label: "Reject", handler: rejectCard },
  { key: "r", label: "Reverse", handler: reverseCard },
  { key: "l", label: "Relabel", handler: promptAndRelabelCard },
];

async function renameRelation(oldName) {
  const newName = await promptForRelation(`A new name for ${oldName}, or a relation to merge it into:`, oldName);
  if (!newName || newName === oldName) return;
  updateModel({
    route: "rename",
    query: { old: oldName, new: newName },
    pendingMessage: "Renaming…",
    successMessage: `${oldName} is now ${newName}`,
    onSuccess() {
      state.labelledRecords = state.labelledRecords.map((record) =>
        record.relation === oldName ? makeRecord(record, newName) : record);
      state.queue = [];
    },
  });
}

function forgetRelation(relation) {
  updateModel({
    route: "forget",
    query: { relation },
    pendingMessage: "Forgetting…",
    successMessage: `Forgot ${relation}`,
    onSuccess() {
      state.labelledRecords = state.labelledRecords.filter((record) => record.relation !== relation);
      state.queue = [];
    },
  });
}

function undoUpdate() {
  return runAction("Undoing…", async () => {
    await fetchJson("undo", []);
    Object.assign(state, state.undoStack.pop());
    await refreshState();
    return "Undone";
  });
}

// Span selection

function selectSpan(span) {
  const role = getElement("head").value && !getElement("tail").value ? "tail" : "head";
  if (role === "head") clearSelectedSpans();
  state.selectedSpans[role] = span;
  getElement(role).value = getSpanText(state.text, span);
  renderAnnotateScreen();
  if (role === "tail") getElement("relation").select();
}

function clearSelectedSpans() {
  state.selectedSpans = {};
  getElement("head").value = "";
  getElement("tail").value = "";
  document.activeElement.blur();
}

// A typed name has no span: the server locates it, and returns an error if it is ambiguous.
function getFormEntity(role) {
  const span = state.selectedSpans[role];
  if (!span) return { name: getElement(role).value.trim() };
  return state.entities.find((entity) => isSameSpan(entity.pos, span)) ?? { pos: span };
}

function submitLabelForm() {
  const relation = getElement("relation").value;
  learnRecords([{ text: state.text, h: getFormEntity("head"), t: getFormEntity("tail"), relation }]);
}

// Rendering

function createButton(label, onclick, key) {
  const shortcut = key ? [" ", createElement("kbd", {}, key.toUpperCase())] : [];
  return createElement("button", { onclick }, label, shortcut);
}

const createHint = (text) => createElement("p", { className: "hint" }, text);
const createList = (texts) => createElement("ul", {}, texts.map((text) => createElement("li", {}, text)));
const createRow = (cellTag, ...cells) => createElement("tr", {}, cells.map((cell) => createElement(cellTag, {}, cell)));

function formatExample({ text, head, tail, relation, file, place: location }) {
  return text ? `${head} → ${relation} → ${tail}: ${text}` : `${relation}: ${file}, ${location}`;
}

function formatScore(card) {
  if (getPairLabels(card).includes(card.relation)) return "taught";
  return getRelation(card) === NO_RELATION ? "" : formatPercent(card.score);
}

function createCard(card, index) {
  const isSelected = index === state.cardIndex;
  const factButton = createElement("button", { className: "fact", onclick: () => selectCard(index) },
    createElement("span", {},
      createElement("mark", { className: "head" }, card.h.name), " ",
      createElement("b", {}, getRelation(card) === NO_RELATION ? "no relation" : card.relation), " ",
      createElement("mark", { className: "tail" }, card.t.name)),
    createElement("span", { className: "score" }, formatScore(card)));
  const item = createElement("li", { ariaCurrent: `${isSelected}` }, factButton);
  if (!isSelected) return item;
  if (state.screen === "review") {
    const segments = highlightSpans(card.text, { head: card.h.pos, tail: card.t.pos });
    item.append(createElement("p", { className: "text" }, segments));
  }
  const buttons = CARD_ACTIONS.map(({ key, label, handler }) => createButton(label, () => handler(card), key));
  item.append(createElement("div", { className: "toolbar" }, buttons));
  if (card.examples) item.append(createHint("Nearest examples"), createList(card.examples.map(formatExample)));
  return item;
}

function renderCards(listId, cards, emptyMessage) {
  const items = cards.length ? cards.map(createCard) : [createElement("li", { className: "empty" }, emptyMessage)];
  getElement(listId).replaceChildren(...items);
}

function renderAnnotateScreen() {
  const fact = state.facts[state.cardIndex];
  const pairSpans = state.selectedSpans.head || !fact ? state.selectedSpans : { head: fact.h.pos, tail: fact.t.pos };
  const entities = state.entities.map((entity) => entity.pos);
  const textView = getElement("highlighted-text");
  textView.replaceChildren(...highlightSpans(state.text, { entities, ...pairSpans, onEntityClick: selectSpan }));
  textView.hidden = state.isEditing;
  getElement("edit").hidden = state.isEditing;
  getElement("editor").hidden = !state.isEditing;
  for (const field of getElement("label-form").elements) field.disabled = state.isEditing;

  let emptyMessage = "The model finds no fact in this text. Teach it one.";
  if (!state.text) emptyMessage = "Facts appear here once there is a text.";
  else if (!hasRelations()) emptyMessage = "The model knows no relation yet. Teach it one.";
  renderCards("facts", state.facts, emptyMessage);
}

function renderReviewScreen() {
  let emptyMessage = "No pair is left to label in these texts.";
  if (!hasRelations()) emptyMessage = "Teach a relation first.";
  else if (!getTexts().length) emptyMessage = "Add some documents to draw pairs from.";
  renderCards("queue", state.queue, emptyMessage);
  getElement("document-count").textContent = formatCount(getTexts().length, "text");

  const accuracy = state.summary.estimated_accuracy ?? null;
  Object.assign(getElement("accuracy"), {
    className: accuracy === null ? "" : "metric",
    textContent: accuracy === null ? "It needs two relations, and two examples of one." : formatPercent(accuracy),
  });
  const entries = [...state.accuracyByExampleCount].sort((a, b) => b[0] - a[0]).slice(0, MAX_HISTORY_ROWS);
  getElement("accuracy-history").replaceChildren(...entries.map(([exampleCount, value]) =>
    createRow("td", formatCount(exampleCount, "example"), createElement("meter", { value }), formatPercent(value))));
}

function createRelationRow({ relation, examples: exampleCount }) {
  const confusableRelations = state.summary.lookalikes
    .filter((pair) => pair.includes(relation)).flat().filter((name) => name !== relation);
  const renameButton = createButton("Rename or merge", () => renameRelation(relation));
  const forgetButton = createButton("Forget", () => forgetRelation(relation));
  return createRow("td", relation, `${exampleCount ?? ""}`, confusableRelations.join(", "), [renameButton, " ", forgetButton]);
}

function renderManageScreen() {
  const { relations, mislabelled, labels: labelCount } = state.summary;
  const headerRow = createRow("th", "Relation", "Examples", "Looks like", "");
  getElement("relations").replaceChildren(...(hasRelations() ? [headerRow, ...relations.map(createRelationRow)] : []));

  const diagnostics = getElement("diagnostics");
  diagnostics.replaceChildren();
  if (!hasRelations()) diagnostics.append(createHint("The model knows no relation yet."));
  if (mislabelled.length) {
    const descriptions = mislabelled.map((example) => `${formatExample(example)} (likelier: ${example.likelier})`);
    diagnostics.append(createElement("h2", {}, "Examples that look mislabelled"), createList(descriptions));
  }
  getElement("download-facts").disabled = !hasRelations() || !getTexts().length;
  getElement("download-labels").disabled = !labelCount;
}

const SCREEN_RENDERERS = { annotate: renderAnnotateScreen, review: renderReviewScreen, manage: renderManageScreen };

function renderPage() {
  const { relations, undo: undoCount } = state.summary;
  state.cardIndex = Math.max(0, Math.min(state.cardIndex, getCards().length - 1));
  for (const tab of document.querySelectorAll("[data-screen]")) {
    tab.ariaCurrent = `${tab.dataset.screen === state.screen}`;
    getElement(tab.dataset.screen).hidden = tab.dataset.screen !== state.screen;
  }
  const exampleCount = relations.reduce((sum, { examples }) => sum + (examples ?? 0), 0);
  getElement("summary").textContent = `${formatCount(relations.length, "relation")}, ${formatCount(exampleCount, "example")}`;
  getElement("undo").disabled = !undoCount;
  getElement("relation-names").replaceChildren(...relations.map(({ relation }) => createElement("option", { value: relation })));
  SCREEN_RENDERERS[state.screen]();
}

function selectCard(index) {
  state.cardIndex = index;
  clearSelectedSpans();
  renderPage();
  for (const element of document.querySelectorAll("#highlighted-text .head, li[aria-current=true]"))
    element.scrollIntoView({ block: "nearest" });
}

// Event handlers

function loadText(getText) {
  return runAction("Reading…", async () => {
    const text = await getText();
    if (text.length > MAX_TEXT_CHARACTERS) {
      const limit = MAX_TEXT_CHARACTERS.toLocaleString("en");
      throw new Error(`This screen accepts at most ${limit} characters. Add a longer text as a document, under Review.`);
    }
    Object.assign(state, { text, isEditing: false, cardIndex: 0 });
    getElement("text-input").value = text;
    clearSelectedSpans();
    await refreshState();
  });
}

// A file replaces any open document of the same name.
function addDocuments(files) {
  return runAction("Searching the documents…", async () => {
    const newDocuments = await Promise.all(files.map(readTextFile));
    const newIds = new Set(newDocuments.map(({ id }) => id));
    state.documents = [...state.documents.filter(({ id }) => !newIds.has(id)), ...newDocuments];
    state.queue = [];
    await refreshState();
  });
}

function showScreen(screen) {
  return runAction("Reading…", () => {
    Object.assign(state, { screen, cardIndex: 0 });
    renderPage();
    return refreshState();
  });
}

function handleKeyDown(event) {
  const key = event.key.toLowerCase();
  if (key === "escape") return selectCard(state.cardIndex);
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, textarea, dialog")) return;
  const card = getCards()[state.cardIndex];
  const shortcuts = {
    j: () => selectCard(state.cardIndex + 1),
    k: () => selectCard(state.cardIndex - 1),
    u: () => getElement("undo").click(),
    e: () => state.screen === "annotate" && getElement("edit").click(),
    ...Object.fromEntries(CARD_ACTIONS.map((action) => [action.key, () => card && action.handler(card)])),
  };
  if (!shortcuts[key] || document.body.ariaBusy) return;
  event.preventDefault();
  shortcuts[key]();
}

function bindForm(id, handler) {
  getElement(id).onsubmit = (event) => {
    event.preventDefault();
    handler();
  };
}

function bindFileInput(id, handler) {
  const input = getElement(id);
  input.onchange = async () => {
    await handler([...input.files]);
    input.value = ""; // so that choosing the same file again fires a change event
  };
  document.querySelector(`[data-file-input=${id}]`).onclick = () => input.click();
}

bindForm("editor", () => loadText(() => getElement("text-input").value));
bindForm("label-form", submitLabelForm);
bindFileInput("text-file", ([file]) => loadText(async () => (await readTextFile(file)).text));
bindFileInput("document-files", addDocuments);
for (const tab of document.querySelectorAll("[data-screen]")) tab.onclick = () => showScreen(tab.dataset.screen);
for (const role of ["head", "tail"]) getElement(role).oninput = () => delete state.selectedSpans[role];
getElement("highlighted-text").onmouseup = (event) => {
  const span = getSelectedSpan(event.currentTarget);
  if (span) selectSpan(span);
};
getElement("edit").onclick = () => {
  state.isEditing = true;
  renderPage();
  getElement("text-input").focus();
};
getElement("undo").onclick = undoUpdate;
getElement("download-facts").onclick = () =>
  runAction("Extracting…", () => downloadFile("facts.csv", "extract?format=csv", getTexts()));
getElement("download-labels").onclick = () => runAction("Fetching…", () => downloadFile("labels.jsonl", "labels"));
document.onkeydown = handleKeyDown;

renderPage();
runAction("Opening the model…", refreshState);
