// Lays out a directed multigraph of up to about a hundred edges, and draws it as SVG.
// It needs no style sheet and no other script.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const NODE_FONT = "600 14px system-ui, sans-serif";
const EDGE_FONT = "12px system-ui, sans-serif";
const NODE_HEIGHT = 28;
const EDGE_LABEL_HEIGHT = 16;
const MAX_LABEL_CHARACTERS = 30;
const EDGE_LENGTH = 88;
const HORIZONTAL_STRETCH = 1.7; // labels are wider than they are high
const PARALLEL_EDGE_GAP = 22;
const COMPONENT_MARGIN = 14;
const STRESS_ITERATIONS = 60;
const OVERLAP_ITERATIONS = 300;
const GOLDEN_ANGLE = Math.PI * (3 - Math.sqrt(5));
const MIN_INITIAL_SCALE = 0.8; // below this, the labels are illegible
const MAX_INITIAL_SCALE = 1.25;

const textContext = document.createElement("canvas").getContext("2d");

/**
 * Replaces the content of `container`, which should scroll. Returns the scale of the drawing.
 * A node is {id, label, title, isSelected}, and an edge {source, target, label, color}, where
 * `source` and `target` are node ids. The callbacks receive these objects.
 */
export function drawGraph(container, { nodes, edges, onSelectNode, onSelectEdge }) {
  const boxes = new Map(nodes.map((node) => [node.id, createNodeBox(node)]));
  const links = createLinks(edges, boxes);
  const components = findComponents([...boxes.values()], links);
  const isNarrow = container.clientWidth < 500;
  for (const component of components) layOutComponent(component, isNarrow);
  const { width, height, scale } = packComponents(components, container);

  const svg = createSvgElement("svg", { viewBox: `0 0 ${width} ${height}` });
  svg.append(
    ...links.map(drawArrow),
    ...links.map((link) => addSelectHandler(drawEdgeLabel(link), () => onSelectEdge(link.edge))),
    ...[...boxes.values()].map((box) => addSelectHandler(drawNode(box), () => onSelectNode(box.node))),
  );
  svg.addEventListener("pointermove", (event) => {
    if (event.pointerType === "mouse" && event.buttons === 1) container.scrollBy(-event.movementX, -event.movementY);
  });
  Object.assign(svg.style, { cursor: "grab", userSelect: "none" });
  container.replaceChildren(svg);
  setGraphScale(container, scale);
  const first = [...boxes.values()].find((box) => box.node.isSelected) ?? components[0]?.boxes[0];
  if (first) {
    container.scrollTo(first.x * scale - container.clientWidth / 2, first.y * scale - container.clientHeight / 2);
  }
  return scale;
}

/** Resizes the drawing, and keeps the point at the centre of `container` in view. */
export function setGraphScale(container, scale) {
  const svg = container.querySelector("svg");
  const centerX = (container.scrollLeft + container.clientWidth / 2) / container.scrollWidth;
  const centerY = (container.scrollTop + container.clientHeight / 2) / container.scrollHeight;
  svg.setAttribute("width", Math.floor(svg.viewBox.baseVal.width * scale));
  svg.setAttribute("height", Math.floor(svg.viewBox.baseVal.height * scale));
  container.scrollTo(
    centerX * container.scrollWidth - container.clientWidth / 2,
    centerY * container.scrollHeight - container.clientHeight / 2,
  );
}

function measureLabel(label, font, padding) {
  const characters = [...label];
  const isLong = characters.length > MAX_LABEL_CHARACTERS;
  const text = isLong ? `${characters.slice(0, MAX_LABEL_CHARACTERS - 1).join("")}…` : label;
  textContext.font = font;
  return { text, width: textContext.measureText(text).width + 2 * padding };
}

function createNodeBox(node) {
  return { node, ...measureLabel(node.label, NODE_FONT, 11), height: NODE_HEIGHT, neighbors: new Set() };
}

/** Edges between the same two nodes share `siblings`, and are drawn side by side. */
function createLinks(edges, boxes) {
  const siblingsByPair = new Map();
  return edges.map((edge) => {
    const [source, target] = [boxes.get(edge.source), boxes.get(edge.target)];
    source.neighbors.add(target);
    target.neighbors.add(source);
    const key = JSON.stringify([edge.source, edge.target].sort());
    const siblings = siblingsByPair.get(key) ?? [];
    const link = { edge, source, target, siblings, ...measureLabel(edge.label, EDGE_FONT, 4), height: EDGE_LABEL_HEIGHT };
    siblings.push(link);
    siblingsByPair.set(key, siblings);
    return link;
  });
}

/** Returns the connected components, the largest first. Each starts with its node of highest degree. */
function findComponents(boxes, links) {
  const visited = new Set();
  const components = [];
  for (const root of boxes.toSorted((a, b) => b.neighbors.size - a.neighbors.size)) {
    if (visited.has(root)) continue;
    const members = computeDistances(root);
    for (const box of members.keys()) visited.add(box);
    components.push({ boxes: [...members.keys()], links: links.filter((link) => members.has(link.source)) });
  }
  return components.sort((a, b) => b.boxes.length - a.boxes.length);
}

/** Breadth-first search. The edges of a hub are longer, so that its neighbours fit around it. */
function computeDistances(root) {
  const distances = new Map([[root, 0]]);
  for (const [box, distance] of distances) {
    for (const neighbor of box.neighbors) {
      const degree = Math.max(box.neighbors.size, neighbor.neighbors.size);
      if (!distances.has(neighbor)) distances.set(neighbor, distance + EDGE_LENGTH * Math.max(1, (degree / 5) ** 0.7));
    }
  }
  return distances;
}

function layOutComponent(component, isNarrow) {
  const { boxes, links } = component;
  minimizeStress(boxes);
  // The long axis of a component is vertical, except where a wide container has room for it.
  rotatePrincipalAxis(boxes, isNarrow || boxes.length <= 2 ? Math.PI / 2 : 0.35);
  for (const box of boxes) box.x *= isNarrow ? 1.3 : HORIZONTAL_STRETCH;
  removeOverlaps(boxes, links);
  const extents = [...boxes, ...links];
  component.left = Math.min(...extents.map((box) => box.x - box.width / 2)) - COMPONENT_MARGIN;
  component.top = Math.min(...extents.map((box) => box.y - box.height / 2)) - COMPONENT_MARGIN;
  component.width = Math.max(...extents.map((box) => box.x + box.width / 2)) + COMPONENT_MARGIN - component.left;
  component.height = Math.max(...extents.map((box) => box.y + box.height / 2)) + COMPONENT_MARGIN - component.top;
}

/** Stress minimisation by stochastic gradient descent (Zheng et al., 2018), in a fixed order. */
function minimizeStress(boxes) {
  const terms = boxes.flatMap((a, index) => {
    Object.assign(a, { x: index * Math.cos(index * GOLDEN_ANGLE), y: index * Math.sin(index * GOLDEN_ANGLE) });
    const distances = computeDistances(a);
    return boxes.slice(0, index).map((b) => ({ a, b, distance: distances.get(b) }));
  });
  const maxDistance = Math.max(...terms.map((term) => term.distance));
  const [firstRate, lastRate] = [maxDistance ** 2, 0.02 * EDGE_LENGTH ** 2];
  terms.forEach((term, index) => (term.order = (index * GOLDEN_ANGLE) % 1));
  terms.sort((first, second) => first.order - second.order);
  for (let iteration = 0; iteration <= STRESS_ITERATIONS; iteration++) {
    const rate = firstRate * (lastRate / firstRate) ** (iteration / STRESS_ITERATIONS);
    for (const { a, b, distance } of terms) {
      const [dx, dy] = [a.x - b.x, a.y - b.y];
      const length = Math.hypot(dx, dy) || 1;
      const step = (Math.min(1, rate / distance ** 2) * (length - distance)) / (2 * length);
      moveBoxes([a], -step * dx, -step * dy);
      moveBoxes([b], step * dx, step * dy);
    }
  }
}

function rotatePrincipalAxis(boxes, targetAngle) {
  const computeMean = (getValue) => boxes.reduce((sum, box) => sum + getValue(box), 0) / boxes.length;
  moveBoxes(boxes, -computeMean((box) => box.x), -computeMean((box) => box.y));
  const angle = targetAngle - Math.atan2(2 * computeMean(({ x, y }) => x * y), computeMean(({ x, y }) => x * x - y * y)) / 2;
  const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
  for (const box of boxes) [box.x, box.y] = [box.x * cos - box.y * sin, box.x * sin + box.y * cos];
}

/** Pushes overlapping nodes and edge labels apart. A label moves by moving its edge's nodes. */
function removeOverlaps(boxes, links) {
  const items = [...boxes, ...links];
  const getNodes = (item) => (item.edge ? [item.source, item.target] : [item]);
  for (let iteration = 0, hasOverlap = true; hasOverlap && iteration < OVERLAP_ITERATIONS; iteration++) {
    links.forEach(positionLabel);
    hasOverlap = false;
    items.forEach((a, index) => {
      for (let otherIndex = 0; otherIndex < index; otherIndex++) {
        const b = items[otherIndex];
        const overlapX = (a.width + b.width) / 2 + (a.edge && b.edge ? 2 : 16) - Math.abs(a.x - b.x);
        const overlapY = (a.height + b.height) / 2 + (a.edge && b.edge ? 1 : 10) - Math.abs(a.y - b.y);
        if (overlapX <= 0 || overlapY <= 0 || (a.edge && a.siblings === b.siblings)) continue;
        hasOverlap = true;
        const isHorizontal = overlapX < 2 * overlapY;
        const dx = isHorizontal ? (overlapX / 4 + 1) * (Math.sign(a.x - b.x) || 1) : 0;
        const dy = isHorizontal ? 0 : (overlapY / 4 + 1) * (Math.sign(a.y - b.y) || 1);
        moveBoxes(getNodes(a), dx, dy);
        moveBoxes(getNodes(b), -dx, -dy);
      }
    });
  }
  links.forEach(positionLabel);
}

/** Parallel edges bend apart, along the axis on which their labels need the least room. */
function positionLabel(link) {
  const { source, target, siblings } = link;
  const offset = siblings.indexOf(link) - (siblings.length - 1) / 2;
  const isSteep = Math.abs(source.y - target.y) > Math.abs(source.x - target.x);
  const labelWidth = Math.max(...siblings.map((sibling) => sibling.width));
  link.x = (source.x + target.x) / 2 + (isSteep ? offset * (labelWidth + 4) : 0);
  link.y = (source.y + target.y) / 2 + (isSteep ? 0 : offset * PARALLEL_EDGE_GAP);
}

function moveBoxes(boxes, dx, dy) {
  for (const box of boxes) {
    box.x += dx;
    box.y += dy;
  }
}

/** Packs the components at the largest scale at which they fit `container`, or else at the smallest. */
function packComponents(components, container) {
  const scrollbarWidth = 16;
  const availableWidth = container.offsetWidth - scrollbarWidth;
  for (let scale = MAX_INITIAL_SCALE; ; scale = Math.max(MIN_INITIAL_SCALE, scale - 0.05)) {
    const rectangles = packRectangles(components, availableWidth / scale);
    const width = Math.max(1, ...rectangles.map((rectangle) => rectangle.right));
    const height = Math.max(1, ...rectangles.map((rectangle) => rectangle.bottom));
    const isFitting = width * scale <= availableWidth && height * scale <= container.offsetHeight;
    if (!isFitting && scale > MIN_INITIAL_SCALE) continue;
    components.forEach(({ boxes, links, left, top }, index) =>
      moveBoxes([...boxes, ...links], rectangles[index].left - left, rectangles[index].top - top),
    );
    return { width, height, scale };
  }
}

/** Puts each rectangle at the topmost, and then leftmost, free position. */
function packRectangles(sizes, maxWidth) {
  const rectangles = [];
  for (const { width, height } of sizes) {
    const lefts = [0, ...rectangles.map(({ right }) => right).filter((left) => left + width <= maxWidth)];
    const positions = lefts.map((left) => {
      const above = rectangles.filter((other) => other.left < left + width && left < other.right);
      return { left, top: Math.max(0, ...above.map(({ bottom }) => bottom)) };
    });
    const [{ left, top }] = positions.sort((a, b) => a.top - b.top || a.left - b.left);
    rectangles.push({ left, top, right: left + width, bottom: top + height });
  }
  return rectangles;
}

function drawArrow({ source, target, x, y, edge }) {
  const control = { x: 2 * x - (source.x + target.x) / 2, y: 2 * y - (source.y + target.y) / 2 };
  const [start, end] = [findBorderPoint(source, control), findBorderPoint(target, control)];
  const degrees = (Math.atan2(target.y - control.y, target.x - control.x) * 180) / Math.PI;
  const curve = `M${start.x} ${start.y}Q${control.x} ${control.y} ${end.x} ${end.y}`;
  const line = createSvgElement("path", { d: curve, fill: "none", stroke: edge.color, "stroke-width": 1.4, opacity: 0.7 });
  const transform = `translate(${end.x} ${end.y}) rotate(${degrees})`;
  return createSvgElement("g", {}, line, createSvgElement("path", { d: "M1 0L-8 4V-4Z", fill: edge.color, transform }));
}

function findBorderPoint(box, outsidePoint) {
  const [dx, dy] = [outsidePoint.x - box.x, outsidePoint.y - box.y];
  const fraction = Math.min(1, (box.width / 2 + 1) / Math.abs(dx), (box.height / 2 + 2) / Math.abs(dy));
  return { x: box.x + fraction * dx, y: box.y + fraction * dy };
}

function drawNode(box) {
  const { isSelected, title } = box.node;
  const shape = { rx: 8, fill: isSelected ? "#1c2430" : "#fff", stroke: "#8792a3" };
  return drawLabel(box, "node", title, shape, NODE_FONT, isSelected ? "#fff" : "#1c2430");
}

function drawEdgeLabel(link) {
  return drawLabel(link, "edge", link.edge.label, { rx: 4, fill: "#f8f9fb" }, EDGE_FONT, link.edge.color);
}

function drawLabel({ x, y, width, height, text }, className, title, shape, font, color) {
  const label = createSvgElement("text", { x, y, fill: color, "text-anchor": "middle", "dominant-baseline": "central" }, text);
  label.style.font = font;
  const background = createSvgElement("rect", { x: x - width / 2, y: y - height / 2, width, height, ...shape });
  const attributes = { class: className, role: "button", tabindex: 0, cursor: "pointer" };
  return createSvgElement("g", attributes, createSvgElement("title", {}, title), background, label);
}

function addSelectHandler(element, handleSelect) {
  element.addEventListener("click", handleSelect);
  element.addEventListener("keydown", (event) => event.key === "Enter" && handleSelect());
  return element;
}

function createSvgElement(tag, attributes, ...children) {
  const element = document.createElementNS(SVG_NAMESPACE, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}
