// Requests to the server. The token travels in a header, which no other site's page can set.

// The address holds the token after its "#", a part that the browser never sends. It is moved from
// there into storage, so that other tabs have it and a screenshot does not.
function takeTokenFromAddress() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    setToken(token);
    history.replaceState(null, "", location.pathname);
  }
  return Boolean(token);
}
takeTokenFromAddress();
addEventListener("hashchange", () => takeTokenFromAddress() && location.reload());

export function setToken(token) {
  localStorage.setItem("labelling token", token.trim());
}

/** A request that failed. Its status is 0 if the server did not answer. */
export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** GET a route, or POST the body to it, and return the reply's JSON. */
export async function ask(route, body) {
  // A header holds bytes, so the token is sent as the characters of its UTF-8.
  const bytes = new TextEncoder().encode(localStorage.getItem("labelling token") ?? "");
  const headers = {
    "Authorization": `Bearer ${String.fromCharCode(...bytes)}`,
    "Content-Type": "application/json",
  };
  let reply;
  try {
    const method = body ? "POST" : "GET";
    reply = await fetch(`api/${route}`, { method, headers, body: JSON.stringify(body) });
  } catch {
    const remedy = "Run the same command again, and go on here. Your earlier answers are saved.";
    throw new Refusal(0, `The server does not answer. ${remedy}`);
  }
  if (!reply.ok) {
    const content = await reply.json().catch(() => ({}));
    throw new Refusal(reply.status, content.detail ?? `The server failed (${reply.status}).`);
  }
  return reply.json();
}
