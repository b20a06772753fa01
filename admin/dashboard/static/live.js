// Renews the parts of the page that have data-live. The pages work without it.
"use strict";

const lost = document.getElementById("lost");
const main = () => document.querySelector("main");

// A renewal would take away the link under a click, or the text being copied.
let pressed = false;
addEventListener("pointerdown", () => (pressed = true));
for (const end of ["pointerup", "pointercancel", "blur"]) addEventListener(end, () => (pressed = false));
const inUse = () =>
  pressed || String(getSelection()) !== "" || document.querySelector("[data-live] :focus-visible") !== null;

function show(page) {
  if (page.querySelector("main").id !== main().id) return location.reload();
  const scrolled = [...document.querySelectorAll("[data-scrolls]")].map((e) => [e.id, e.scrollLeft, e.scrollTop]);
  for (const part of document.querySelectorAll("[data-live]")) {
    const next = page.getElementById(part.id);
    if (!part.isEqualNode(next)) part.replaceWith(next);
  }
  for (const [id, left, top] of scrolled) document.getElementById(id)?.scrollTo(left, top);
}

function complain(text) {
  lost.textContent = text && "Not up to date: " + text;
  lost.hidden = !text;
  main().classList.toggle("old", Boolean(text));
}

async function renew() {
  const began = performance.now();
  if (!document.hidden && !inUse()) {
    try {
      const response = await fetch(location.origin + location.pathname + location.search);
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      complain(response.ok ? "" : (page.getElementById("content")?.textContent ?? response.statusText));
      if (response.status === 401) return; // each try would be one more failed login
      if (response.ok && !inUse()) show(page);
    } catch {
      complain("chrefresh does not answer");
    }
  }
  // A page that is costly to make is asked for less often.
  setTimeout(renew, Math.min(30000, Math.max(2000, 10 * (performance.now() - began))));
}

setTimeout(renew, 2000);
