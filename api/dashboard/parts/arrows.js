// A long list or a graph is one stop for Tab, and the arrow keys move within it.

const DIRECTIONS = new Map([
  ["ArrowLeft", [-1, 0]],
  ["ArrowRight", [1, 0]],
  ["ArrowUp", [0, -1]],
  ["ArrowDown", [0, 1]],
]);

/** `[x, y]` of an arrow key. With Alt, one is the browser's Back or Forward. */
export const directionOf = (event) => !(event.altKey || event.ctrlKey || event.metaKey) && DIRECTIONS.get(event.key);

/** The key handler of what holds the links. It goes to the nearest link in the key's direction, in line if it can. */
export function moveAmongLinks(event) {
  const [x, y] = directionOf(event) || [];
  if (x === undefined || !event.target.matches("a")) return;
  const from = event.target.getBoundingClientRect();
  const ahead = [...event.currentTarget.querySelectorAll("a[href]")].flatMap((link) => {
    const { left, top } = link.getBoundingClientRect();
    const [across, down] = [left - from.left, top - from.top];
    const [along, aside] = [across * x + down * y, Math.abs(across * y + down * x)];
    // Up and down keep to their column, and left and right go to the very next one, so that no link is passed over.
    return along > 1 && (x || aside < 1) ? [{ link, along: Math.round(along), aside }] : [];
  });
  ahead.sort((a, b) => a.along - b.along || a.aside - b.aside);
  if (ahead.length) event.preventDefault();
  ahead[0]?.link.focus();
}

/** The `tabindex` of each of `keys`: the stop is the current one, or else the first. */
export function stopAt(current, keys) {
  const stop = keys.includes(current) ? current : keys[0];
  return (key) => (key === stop ? 0 : -1);
}
