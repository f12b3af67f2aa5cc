// Builds elements. A string always becomes a text node, so nobody's text is ever read as HTML.

/** `h("a.button", { href, onclick }, "text", child)`. The properties may be left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) set(element, name, value);
  }
  element.append(...present(children));
  return element;
}

function set(element, name, value) {
  if (value === undefined || value === null) return;
  if (name === "role" || name.includes("-")) element.setAttribute(name, value);
  else element[name] = value;
}

/** Lets a child be written as `condition && element`, or as a list. */
function present(children) {
  return children.flat(Infinity).filter(Boolean);
}

/** Replaces the children. The focus and the caret pass to the new element with that `data-key`. */
export function fill(parent, ...children) {
  const focused = parent.querySelector("[data-key]:focus");
  const { selectionStart, selectionEnd } = focused ?? {};
  parent.replaceChildren(...present(children));
  const heir = focused && parent.querySelector(`[data-key="${CSS.escape(focused.dataset.key)}"]`);
  heir?.focus({ preventScroll: true });
  if (typeof selectionStart === "number") heir?.setSelectionRange?.(selectionStart, selectionEnd);
}

/** A form that is handled here, and never sent by the browser. */
export function form(selector, submit, ...children) {
  const element = h(selector, ...children);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    submit();
  });
  return element;
}

/** Keeps a scrolling box at its end as `content` grows, unless the reader has scrolled up. */
export function followEnd(box, content) {
  let following = true;
  let lastTop = 0;
  const toEnd = () => {
    following = true;
    box.scrollTop = box.scrollHeight;
    lastTop = box.scrollTop;
  };
  box.addEventListener("scroll", () => {
    const atEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 8;
    following = atEnd || (following && box.scrollTop >= lastTop);
    lastTop = box.scrollTop;
  });
  const observer = new ResizeObserver(() => following && toEnd());
  observer.observe(box);
  observer.observe(content);
  return { toEnd, isFollowing: () => following };
}

/** Enter also picks a word in a Chinese input method. Safari tells that only by the key code. */
export function isPlainEnter({ key, shiftKey, isComposing, keyCode }) {
  return key === "Enter" && !shiftKey && !isComposing && keyCode !== 229;
}
