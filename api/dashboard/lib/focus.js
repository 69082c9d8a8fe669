// Keeps the keyboard's place when what had the focus goes away, as an approval does once it is decided.

const CONTROLS = "a[href], button, input, select, summary, textarea";

// What has the focus and all that holds it, from the inside out, each with the element that came before it.
let trail = [];

function trailOf(element) {
  if (!element || element === document.body) return [];
  return [{ element, before: element.previousElementSibling }, ...trailOf(element.parentElement)];
}

const isShown = (element) => Boolean(element?.checkVisibility());

/** What now stands in the place of the outermost element that went. Never a control, which a second Enter would press. */
function standIn() {
  const index = trail.findIndex(({ element }) => isShown(element));
  if (index <= 0) return trail[index]?.element;
  const holder = trail[index].element;
  const children = [...holder.children].filter(isShown);
  const place = children.indexOf(trail[index - 1].before) + 1;
  const last = children.at(-1);
  const found = children[place] ?? [...(last?.querySelectorAll(CONTROLS) ?? [])].findLast(isShown) ?? last ?? holder;
  const element = found.closest(CONTROLS)?.parentElement ?? found;
  if (!element.hasAttribute("tabindex")) element.tabIndex = -1;
  return element;
}

function recover() {
  const { activeElement, body } = document;
  if (activeElement !== body && isShown(activeElement)) trail = trailOf(activeElement);
  else if (document.hasFocus()) standIn()?.focus({ preventScroll: true });
}

/** For a dialog that is about to open. It returns what to call as the dialog goes. */
export function leaveFocus() {
  const left = trail;
  return () => (trail = left);
}

export function keepFocus() {
  addEventListener("focusin", ({ target }) => (trail = trailOf(target)));
  addEventListener("pointerdown", () => (trail = [])); // a click on nothing is meant to drop the focus
  let frame;
  const changes = new MutationObserver(() => {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(recover);
  });
  changes.observe(document.body, { childList: true, subtree: true });
}
