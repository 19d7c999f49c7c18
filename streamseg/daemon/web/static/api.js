// Asks the daemon. In the page, every time is a number of seconds since 1970.

export const toSeconds = (stamp) => (stamp ? Date.parse(stamp) / 1000 : null);
export const toStamp = (time) => new Date(Math.round(time * 1000)).toISOString();

// Relative, for a proxy that serves us below a path, and without any password in the address, which fetch refuses.
export const siteUrl = (path) => new URL(path, location.origin + location.pathname);

export class TokenNeeded extends Error {}

export async function ask(name, query = {}, timeoutS = 70) {
  const response = await fetch(siteUrl(`api/${name}?${new URLSearchParams(query)}`), {
    headers: { "X-Requested-With": "fetch" }, // The daemon then refuses us without opening a password dialogue.
    signal: AbortSignal.timeout(1000 * timeoutS),
  });
  if (response.status === 401) throw new TokenNeeded("the token is needed");
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}
