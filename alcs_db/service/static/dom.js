// Views describe elements, and `patch` changes only what differs from the last description. So focus, scroll and
// typed text outlive an update. Text only ever becomes text nodes, so no name or symbol can be markup.
const SVG = "http://www.w3.org/2000/svg";
const drawn = new WeakMap();

export const h = (tag, props, ...children) => ({ tag, props, children });

// A child is known by its `key`, or else by its place, which an absent sibling or a longer list does not move.
function flattened(children, path = "") {
  return children.flatMap((child, at) => {
    if (Array.isArray(child)) return flattened(child, `${path}${at}.`);
    if (!child && child !== 0) return [];
    const node = child.tag ? child : { tag: "#text", text: String(child) };
    return [[`${node.tag} ${path}${node.props?.key === undefined ? at : `=${node.props.key}`}`, node]];
  });
}

function created({ tag }, parent) {
  if (tag === "#text") return document.createTextNode("");
  return tag === "svg" || parent instanceof SVGElement
    ? document.createElementNS(SVG, tag)
    : document.createElement(tag);
}

// `draw` is given the element, for content that a library makes.
function update(element, { props, children, text }) {
  if (!props) {
    if (element.data !== text) element.data = text;
    return;
  }
  const last = drawn.get(element)?.props ?? {};
  const { key, draw, value, checked, ...rest } = props;
  for (const name of Object.keys({ ...last, ...rest })) {
    if (name.startsWith("on")) element[name] = rest[name] ?? null;
    else if (rest[name] === last[name]) continue;
    else if (rest[name] === false || rest[name] == null) element.removeAttribute(name);
    else element.setAttribute(name, rest[name] === true ? "" : rest[name]);
  }
  drawn.set(element, { props: rest, children: drawn.get(element)?.children });
  if (draw) draw(element);
  else patch(element, children);
  if (value !== undefined && (element.value !== String(value) || element.localName === "option")) element.value = value;
  if (checked !== undefined) element.checked = checked;
}

export function patch(parent, children) {
  const old = drawn.get(parent)?.children ?? new Map();
  const wanted = flattened(children);
  const now = new Map(wanted.map(([key, node]) => [key, old.get(key) ?? created(node, parent)]));
  for (const [key, element] of old) if (!now.has(key)) element.remove();
  let next = parent.firstChild;
  for (const [key, node] of new Map(wanted)) {
    const element = now.get(key);
    if (element === next) next = next.nextSibling;
    else parent.insertBefore(element, next);
    update(element, node);
  }
  drawn.set(parent, { props: drawn.get(parent)?.props, children: now });
}
