// Requests. A view asks for its data each time that it is described, and is described again when some arrives.
import { query } from "./router.js";

const ANSWERS_KEPT = 60;
const MILLISECONDS_AFTER_TYPING = 250;
const answers = new Map();
let shown = new Map(); // the last data of each route in this view, which stands until newer comes
let wanted = new Set();
let delay = 0;
let age = 0;
let onAnswer = () => {};

export async function request(route, options) {
  const url = new URL(`api/${route}`, location.origin + location.pathname);
  const response = await fetch(url, options).catch(() => {
    throw new Error("The server does not answer. Check that alcs serve is still running, then reload.");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new Error(problem.error ?? `The server failed with HTTP ${response.status}. Its log says why.`);
}

export const posting = (body, accept = "application/json") => ({
  method: "POST",
  body: JSON.stringify(body),
  headers: { "Content-Type": "application/json", Accept: accept },
});

function ask(entry, route, options) {
  const { signal } = Object.assign(entry, { age, asking: new AbortController() }).asking;
  const answered = (result) => {
    if (signal.aborted) return;
    Object.assign(entry, { data: null, error: null, asking: null }, result);
    onAnswer();
  };
  const send = async () => answered({ data: await (await request(route, { ...options, signal })).json() });
  setTimeout(() => signal.aborted || send().catch((error) => answered({ error: error.message })), delay);
}

// Gives `data` or an `error`. While it is `pending`, the data is that of this view's last request to the route.
// What is `lasting` cannot change, and is asked for once.
export function load(route, parameters = {}, { post = false, lasting = false } = {}) {
  const target = post ? route : `${route}?${query(parameters)}`;
  const key = post ? route + JSON.stringify(parameters) : target;
  const entry = answers.get(key) ?? {};
  answers.delete(key);
  answers.set(key, entry);
  wanted.add(entry);
  if (!entry.asking && entry.age !== age && !(lasting && entry.data)) ask(entry, target, post && posting(parameters));
  if (entry.data || entry.error) shown.set(route, entry.data);
  return { data: entry.data ?? shown.get(route), error: entry.error, pending: !entry.data && !entry.error };
}

// Whatever is shown next is asked for again.
export function expire() {
  age += 1;
}

export function forgetShown() {
  shown = new Map();
}

// Describe a view, give up the requests that it no longer needs, and say whether any is still open.
export function loading(describe, { typing, again }) {
  [wanted, delay, onAnswer] = [new Set(), typing ? MILLISECONDS_AFTER_TYPING : 0, again];
  const description = describe();
  for (const [key, entry] of answers) {
    if (wanted.has(entry)) continue;
    if (entry.asking || answers.size > ANSWERS_KEPT) answers.delete(key);
    entry.asking?.abort();
  }
  return [description, [...wanted].some((entry) => entry.asking)];
}
