// The page's URL, and requests to the server.
const query = (state) => new URLSearchParams(Object.entries(state).filter(([, value]) => ![null, undefined, "", false].includes(value)));

export function here() {
  const [path, ...rest] = location.hash.slice(2).split("?");
  return { view: path || "runs", state: Object.fromEntries(new URLSearchParams(rest.join("?"))) };
}

export const address = (view, state) => `#/${view}?${query(state)}`.replace(/\?$/, "");

// This view with some of its state changed. Any change but paging goes back to the first page.
export const changed = (changes) => address(here().view, { ...here().state, offset: null, ...changes });

export function go(target) {
  if (target === location.hash) dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = target;
}

export async function request(route, options) {
  const url = new URL(`api/${route}`, location.origin + location.pathname);
  const response = await fetch(url, options).catch(() => {
    throw new Error("The server does not answer. Check that alcs serve is still running, then reload.");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new Error(problem.error ?? `The server failed with HTTP ${response.status}. Its log says why.`);
}

export const get = async (route, state = {}) => (await request(`${route}?${query(state)}`)).json();

export const post = (route, body, accept = "application/json") =>
  request(route, { method: "POST", body: JSON.stringify(body), headers: { "Content-Type": "application/json", Accept: accept } });
