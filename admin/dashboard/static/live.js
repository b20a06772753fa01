// Renews the parts of the page that have data-live, and says so whenever they may be old. The pages work without it.
"use strict";

const period = 5000, patience = 3000; // milliseconds between renewals, and until a slow one is warned of
const lost = document.getElementById("lost"), pause = document.getElementById("pause");
const main = document.querySelector("main");
let shownAt = new Date(), timer, request, paused = false, pressed = null;

// A renewal would take away the link under a click, the text being copied, or a form. The verdict never waits.
addEventListener("pointerdown", (event) => (pressed = event.target));
for (const end of ["pointerup", "pointercancel", "blur"]) addEventListener(end, () => (pressed = null));
const inUse = (part) =>
  part.id !== "verdict" &&
  (part.contains(pressed) ||
    part.querySelector(":focus-visible, details[open]") !== null ||
    (!getSelection().isCollapsed && getSelection().containsNode(part, true)));

function show(page) {
  if (page.querySelector("main").id !== main.id) return location.reload();
  const scrolled = [...document.querySelectorAll("[data-scrolls]")].map((e) => [e.id, e.scrollLeft, e.scrollTop]);
  for (const part of document.querySelectorAll("[data-live]")) {
    const next = page.getElementById(part.id);
    if (inUse(part)) part.classList.toggle("held", part.id !== "buttons" && part.innerHTML !== next.innerHTML);
    else if (!part.isEqualNode(next)) part.replaceWith(next);
  }
  for (const [id, left, top] of scrolled) document.getElementById(id)?.scrollTo(left, top);
  shownAt = new Date();
}

function warn(cause) {
  lost.hidden = !cause;
  main.classList.toggle("old", Boolean(cause));
  if (!cause) return;
  lost.textContent = `This page is not up to date: it is from ${shownAt.toLocaleTimeString()}. ${cause}`;
  for (const state of document.querySelectorAll("[data-state]")) state.textContent = "State unknown";
}

async function renew() {
  const began = performance.now(), own = (request = new AbortController());
  const slow = setTimeout(() => own.signal.aborted || warn("chrefresh or ClickHouse is not answering."), patience);
  try {
    const response = await fetch(location.origin + location.pathname + location.search, {
      headers: { "Chrefresh-Renewal": "1" },
      signal: AbortSignal.any([own.signal, AbortSignal.timeout(30000)]),
    });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (response.ok) show(page);
    warn(response.ok ? "" : (page.getElementById("content")?.textContent ?? `The answer was ${response.status}.`));
    if (response.status === 401) return; // each try would be one more failed login
  } catch {
    if (own.signal.aborted) return;
    warn("chrefresh is not answering.");
  } finally {
    clearTimeout(slow);
  }
  // A page that is costly to make is asked for less often, unless it waits for an outage to end.
  timer = setTimeout(renew, lost.hidden ? Math.max(period, 5 * Math.min(patience, performance.now() - began)) : period);
}

function restOrResume() {
  clearTimeout(timer);
  request?.abort();
  if (paused) warn("You have paused it.");
  else if (document.hidden) warn("It rests while it is out of sight.");
  else renew();
}

document.addEventListener("visibilitychange", restOrResume);
pause.hidden = false;
pause.addEventListener("click", () => {
  paused = !paused;
  pause.textContent = paused ? "Resume" : "Pause";
  pause.setAttribute("aria-pressed", paused);
  restOrResume();
});
if (document.hidden) restOrResume();
else timer = setTimeout(renew, period);
