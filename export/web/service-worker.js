// Keeps the app for use without a network. The page keeps the model: see app/storage/models.js.
// A new release is installed whole or not at all, and takes over when the app is next opened.

const worker = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));
const ROOT = worker.registration.scope;
const CACHE = `leafedge app ${ROOT}`;
const LANGUAGES = "app/languages/";

/**
 * As app/storage/files.js names it, so that releases share what has not changed.
 * @param {string} path
 */
const keyOf = (path) => `${ROOT}${path}?sha256=${FILES[path]}`;

worker.addEventListener("install", (event) => event.waitUntil(install()));
worker.addEventListener("activate", (event) => event.waitUntil(activate()));
worker.addEventListener("fetch", (event) => {
  const address = event.request.url.split(/[?#]/)[0];
  if (!address.startsWith(ROOT)) return;
  const path = address.slice(ROOT.length) || "index.html";
  if (Object.hasOwn(FILES, path)) {
    event.respondWith(kept(keyOf(path)).then((response) => response ?? fetch(event.request)));
  } else if (path.startsWith(LANGUAGES)) {
    // Languages are added and edited after the export, so they have no checksum.
    if (path.endsWith("/index.json")) event.waitUntil(keepLanguages().catch(() => {}));
    event.respondWith(kept(address).then((response) => response ?? fetch(event.request)));
  }
});

async function install() {
  const cache = await caches.open(CACHE);
  const keep = async (/** @type {string} */ path) => {
    if (await cache.match(keyOf(path))) return;
    const { bytes, response } = await download(path);
    const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
    const checksum = Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
    // Some hosts rewrite pages.
    if (checksum !== FILES[path] && path !== "index.html") throw new Error(`${path} is damaged`);
    await cache.put(keyOf(path), response);
  };
  await Promise.all([...Object.keys(FILES).map(keep), keepLanguages()]);
}

async function activate() {
  const cache = await caches.open(CACHE);
  const wanted = new Set(Object.keys(FILES).map(keyOf));
  for (const { url } of await cache.keys()) {
    if (!wanted.has(url) && !url.startsWith(ROOT + LANGUAGES)) await cache.delete(url);
  }
  await worker.clients.claim();
}

/** A file that is missing or is not JSON never replaces a good copy. */
async function keepLanguages() {
  const cache = await caches.open(CACHE);
  const keep = async (/** @type {string} */ name) => {
    const { bytes, response } = await download(`${LANGUAGES}${name}.json`);
    const content = JSON.parse(new TextDecoder().decode(bytes));
    await cache.put(`${ROOT}${LANGUAGES}${name}.json`, response);
    return content;
  };
  const listed = await keep("index").catch(() => []);
  const others = [listed].flat().filter((name) => name !== "en");
  await Promise.all([keep("en"), Promise.allSettled(others.map(keep))]);
}

/** The response is made anew, because a redirected one cannot open a page. @param {string} path */
async function download(path) {
  const fetched = await fetch(ROOT + path, { cache: "no-cache" });
  if (!fetched.ok) throw new Error(`${path}: HTTP ${fetched.status}`);
  const bytes = await fetched.arrayBuffer();
  const headers = { "Content-Type": fetched.headers.get("Content-Type") ?? "" };
  return { bytes, response: new Response(bytes, { headers }) };
}

/** @param {string} key */
const kept = (key) => caches.match(key, { cacheName: CACHE });
