// DOM construction and span highlighting. User text is only inserted as text nodes, never as HTML.
// Span offsets count code points, as on the server, and not UTF-16 code units.

export function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat());
  return element;
}

export const getSpanText = (text, [start, end]) => [...text].slice(start, end).join("");

const getSpanLength = ([start, end]) => end - start;

// Returns strings and <mark> elements. The text is split at every span boundary, so spans may overlap.
export function highlightSpans(text, { entities = [], head, tail, onEntityClick }) {
  const codePoints = [...text];
  const spans = [...entities, head, tail].filter(Boolean);
  const boundaries = [...new Set([0, codePoints.length, ...spans.flat()])].sort((a, b) => a - b);
  return boundaries.slice(1).map((end, index) => {
    const start = boundaries[index];
    const containsSegment = (span) => span && span[0] <= start && end <= span[1];
    const enclosingEntities = entities.filter(containsSegment).sort((a, b) => getSpanLength(a) - getSpanLength(b));
    const classFlags = {
      entity: enclosingEntities.length > 0,
      nested: enclosingEntities.length > 1,
      head: containsSegment(head),
      tail: containsSegment(tail),
    };
    const className = Object.keys(classFlags).filter((name) => classFlags[name]).join(" ");
    const segment = codePoints.slice(start, end).join("");
    if (!className) return segment;
    const onclick = () => {
      if (classFlags.entity && getSelection().isCollapsed) onEntityClick(enclosingEntities[0]);
    };
    return createElement("mark", { className, onclick }, segment);
  });
}

// Returns the span selected within `container`, trimmed of whitespace, or null.
export function getSelectedSpan(container) {
  const selection = getSelection();
  if (selection.isCollapsed) return null;
  const range = selection.getRangeAt(0);
  if (!container.contains(range.commonAncestorContainer)) return null;
  const prefixRange = new Range();
  prefixRange.setStart(container, 0);
  prefixRange.setEnd(range.startContainer, range.startOffset);
  const [, leadingWhitespace, trimmedText] = `${range}`.match(/^(\s*)(.*?)\s*$/s);
  const start = [...`${prefixRange}${leadingWhitespace}`].length;
  return trimmedText ? [start, start + [...trimmedText].length] : null;
}
