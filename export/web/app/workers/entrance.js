// `leafedge serve` prints the address /, and hosts the app at /app/, where the app's own service
// worker is confined. This one leads there from / and /app when the server cannot be reached.

const entrance = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));
const PATIENCE_MS = 5000;

entrance.addEventListener("fetch", (event) => {
  const { pathname, search } = new URL(event.request.url);
  if (event.request.mode !== "navigate" || !["/", "/app"].includes(pathname)) return;
  const app = Response.redirect("/app/");
  if (pathname === "/app" && !search) return event.respondWith(app);
  // The server comes first, since it may renew the token, or be another program by now.
  const online = fetch(event.request).then(
    // The app's cookie is not sent to /, so an address without the token is refused there.
    (response) => (response.status >= 500 || (response.status === 401 && !search) ? app : response),
    () => app,
  );
  const late = new Promise((resolve) => setTimeout(resolve, PATIENCE_MS, app));
  event.respondWith(Promise.race([online, late]));
});
