// Times, lengths and names as people read them. `utc` chooses UTC instead of the browser's zone.

const MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
const WEEKDAYS = ["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"];

export const words = (name) => name.replaceAll("_", " ");
export const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
export const offsetS = (time, utc) => (utc ? 0 : -60 * new Date(time * 1000).getTimezoneOffset());

// A date whose UTC fields show what a clock on the wall shows.
const onTheWall = (time, utc) => new Date(Math.round((time + offsetS(time, utc)) * 1000));
export const dateAndTime = (time, utc) => onTheWall(time, utc).toISOString().slice(0, 19);
export const clock = (time, utc) => dateAndTime(time, utc).slice(11);
export const parseDateAndTime = (text, utc) => Date.parse(utc ? `${text}Z` : text) / 1000;

export function day(time, utc) {
  const date = onTheWall(time, utc);
  return `${WEEKDAYS[date.getUTCDay()]} ${date.getUTCDate()} ${MONTHS[date.getUTCMonth()]}`;
}

export const moment = (time, utc) => `${day(time, utc)} ${clock(time, utc)}`;

// Without an end, it is still going on.
export function period(start, end, utc) {
  if (end === null) return `since ${moment(start, utc)}`;
  return `${moment(start, utc)} to ${(day(start, utc) === day(end, utc) ? clock : moment)(end, utc)}`;
}

// Such as "4.5 s", "2 min 5 s" or "3 h 12 min": the two largest units.
export function duration(seconds) {
  if (seconds < 59.95) return `${Math.max(0, Math.round(seconds * 10) / 10)} s`;
  const whole = Math.round(seconds);
  const amounts = { d: whole / 86400, h: (whole / 3600) % 24, min: (whole / 60) % 60, s: whole % 60 };
  const parts = Object.entries(amounts).map(([unit, amount]) => (amount >= 1 ? `${Math.floor(amount)} ${unit}` : ""));
  const first = parts.findIndex(Boolean);
  return parts.slice(first, first + 2).join(" ").trim();
}
