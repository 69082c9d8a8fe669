const NONE = "–";
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const precise = new Intl.NumberFormat("en", { maximumSignificantDigits: 6 });
const money = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const calendar = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const short = (value) => compact.format(value);
export const whole = (value) => value.toLocaleString("en");
export const number = (value) => (value == null ? NONE : precise.format(value));
export const percent = (share) => (share == null ? NONE : `${Math.round(share * 100)}%`);
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
export const timeOfDay = (time) => clock.format(new Date(time));
export const dateAndTime = (time) => calendar.format(new Date(time));
export const words = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
export const sum = (values) => values.reduce((total, value) => total + value, 0);

/** A model with no price has a cost that is unknown, which is not zero. */
export function credits(amount) {
  if (amount == null) return "unknown";
  return amount > 0 && amount < 0.005 ? "<0.01" : money.format(amount);
}

/** Of a mission or a task. Where some usage has no price, it is the cost of the rest. */
export function cost({ credits: all, known_credits: known }) {
  return all == null && known > 0 ? `${credits(known)} (partial)` : credits(all);
}

export function duration(seconds) {
  if (seconds == null) return NONE;
  if (seconds < 10) return `${Number(Math.max(0, seconds).toFixed(1))}s`;
  const [minutes, hours, days] = [60, 3600, 86400].map((unit) => Math.floor(seconds / unit));
  if (days) return `${days}d ${hours % 24}h`;
  if (hours) return `${hours}h ${minutes % 60}m`;
  return minutes ? `${minutes}m ${Math.floor(seconds % 60)}s` : `${Math.floor(seconds)}s`;
}

export const secondsBetween = (from, to) => (from && to ? (new Date(to) - new Date(from)) / 1000 : null);

export function ago(time, now) {
  const seconds = secondsBetween(time, now);
  return seconds < 60 ? "just now" : `${duration(seconds).split(" ")[0]} ago`;
}

export function bytes(size) {
  return size < 1000 ? `${size} B` : size < 1e6 ? `${(size / 1e3).toFixed(1)} kB` : `${(size / 1e6).toFixed(1)} MB`;
}

/** Invisible and direction-changing characters. They are shown as escapes, so that what is read is what is there. */
export const UNSEEN = /((?:(?![ \n\t])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}])+)/gu;

export function escaped(text) {
  const escape = (unit) => (unit === "\r" ? "\\r" : `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  return text.split("").map(escape).join("");
}

export const json = (value) => JSON.stringify(value, null, 2).replace(UNSEEN, escaped);

export function describeCheck(check) {
  if (check.metric) return `${check.metric} ${check.op} ${JSON.stringify(check.value)}`;
  if (check.run) return `run: ${check.run}${check.may_change ? `; may change: ${check.may_change.join(", ")}` : ""}`;
  const [kind, value] = Object.entries(check)[0];
  return `${kind}: ${value}`;
}
