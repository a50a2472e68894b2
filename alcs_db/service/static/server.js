// Requests. A view asks for its data each time that it is described, and is described again when some arrives.
import { query } from "./router.js";

const ANSWERS_KEPT = 60;
const MILLISECONDS_AFTER_TYPING = 250;
const MILLISECONDS_BEFORE_RETRIES = [300, 1500];
const PASSING_STATUSES = [408, 429, 502, 503, 504]; // of a busy store, or of a proxy that lost its way to the server
const answers = new Map();
let shown = new Map(); // the last data of each route in this view, which stands until newer comes
let wanted = new Set();
let delay = 0;
let age = 0;
let onAnswer = () => {};

// A failure that says nothing about the request itself, so that sending it again can succeed.
class PassingFailure extends Error {}

export const noAnswer = () => new PassingFailure("The server does not answer. Check that alcs serve is still running.");

export async function request(route, options) {
  const url = new URL(`api/${route}`, location.origin + location.pathname);
  const response = await fetch(url, options).catch(() => Promise.reject(noAnswer()));
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  const Failure = PASSING_STATUSES.includes(response.status) || !problem.error ? PassingFailure : Error;
  throw new Failure(problem.error ?? `The server failed with HTTP ${response.status}. Its log says why.`);
}

export async function requestJson(route, options) {
  const response = await request(route, options);
  return response.json().catch(() => Promise.reject(new PassingFailure("The server's answer was cut off.")));
}

export const posting = (body, accept = "application/json") => ({
  method: "POST",
  body: JSON.stringify(body),
  headers: { "Content-Type": "application/json", Accept: accept },
});

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

async function withRetries(get, signal) {
  for (const milliseconds of MILLISECONDS_BEFORE_RETRIES) {
    try {
      return await get(signal);
    } catch (error) {
      if (signal.aborted || !(error instanceof PassingFailure)) throw error;
      await pause(milliseconds);
    }
  }
  return get(signal);
}

async function ask(entry, get) {
  const { signal } = Object.assign(entry, { age, error: null, asking: new AbortController() }).asking;
  await pause(delay);
  if (signal.aborted) return;
  const result = await withRetries(get, signal).then(
    (data) => ({ data }),
    (error) => ({ error: error.message }),
  );
  if (signal.aborted) return;
  Object.assign(entry, { data: null, asking: null }, result);
  onAnswer();
}

// Asks again for everything in this view that has failed.
function retry() {
  for (const entry of wanted) if (entry.error) entry.age = null;
  onAnswer();
}

// Gives the `data` that `get` finds, or an `error` and a way to `retry`. While the answer is `pending`, the data is
// the last of its `kind` in this view, and so answers another question. What is `lasting` is asked for only once.
export function need(kind, key, get, { lasting = false } = {}) {
  const entry = answers.get(key) ?? {};
  answers.delete(key);
  answers.set(key, entry);
  wanted.add(entry);
  if (!entry.asking && entry.age !== age && !(lasting && entry.data)) ask(entry, get);
  if (entry.data || entry.error) shown.set(kind, entry.data);
  return { data: entry.data ?? shown.get(kind), error: entry.error, pending: !entry.data && !entry.error, retry };
}

// The answer of a route that only reads.
export function load(route, parameters = {}, { post = false, lasting = false } = {}) {
  const target = post ? route : `${route}?${query(parameters)}`;
  const get = (signal) => requestJson(target, { ...(post && posting(parameters)), signal });
  return need(route, post ? route + JSON.stringify(parameters) : target, get, { lasting });
}

// Whatever is shown next is asked for again.
export function expire() {
  age += 1;
}

export function forgetShown() {
  shown = new Map();
}

// Describe a view, give up the requests that it no longer needs, and say whether any is still open.
// A failure is not kept beyond its view, so coming back to it asks again.
export function loading(describe, { typing, again }) {
  [wanted, delay, onAnswer] = [new Set(), typing ? MILLISECONDS_AFTER_TYPING : 0, again];
  const description = describe();
  for (const [key, entry] of answers) {
    if (wanted.has(entry)) continue;
    if (entry.asking || entry.error || answers.size > ANSWERS_KEPT) answers.delete(key);
    entry.asking?.abort();
  }
  return [description, [...wanted].some((entry) => entry.asking)];
}
