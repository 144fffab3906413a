// Every page works without this. It keeps figures live, copies, and checks a filter as it is typed.

const REFRESH_MS = 2000;
const REFRESH_TIMEOUT_MS = 30000;
const TYPING_PAUSE_MS = 200;

async function load(url, signal) {
  const response = await fetch(url, { signal });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!response.ok) throw new Error(response.statusText, { cause: page });
  return page;
}

// Changes only what differs, so that focus, a selection and animations carry on.
function morph(old, fresh) {
  // A control that has the focus must not turn into another row's.
  const aim = (node) => node.getAttribute?.("href") ?? node.getAttribute?.("action");
  if (old.nodeName !== fresh.nodeName || aim(old) !== aim(fresh)) return old.replaceWith(fresh);
  if (old.isEqualNode(fresh)) return;
  if (!(old instanceof Element)) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const [had, has] = [[...old.childNodes], [...fresh.childNodes]];
  has.forEach((child, at) => (had[at] ? morph(had[at], child) : old.append(child)));
  had.slice(has.length).forEach((child) => child.remove());
}

// Shows the warnings of a fresh page, or else why there is none: the sign-in page and an error say.
function showWarnings(page, isFresh) {
  const shown = document.getElementById("warnings");
  if (isFresh) return morph(shown, page.getElementById("warnings"));
  const why = page?.getElementById("why-stale")?.content;
  const notice = Object.assign(document.createElement("p"), { className: "notice bad", role: "alert" });
  notice.append(why ?? "This page has stopped updating: the server does not answer.");
  const warnings = shown.cloneNode();
  warnings.append(notice);
  morph(shown, warnings);
}

async function keepLive(region) {
  const stale = document.getElementById("stale");
  for (;;) {
    await new Promise((resume) => setTimeout(resume, REFRESH_MS));
    if (document.hidden) continue;
    const page = await load(location.href, AbortSignal.timeout(REFRESH_TIMEOUT_MS)).catch((error) => error.cause);
    const fresh = page?.getElementById(region.id);
    if (fresh) morph(region, fresh);
    stale.hidden = Boolean(fresh);
    showWarnings(page, Boolean(fresh));
  }
}

async function copy(button) {
  const source = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(source.textContent);
    button.textContent = "Copied";
  } catch {
    // Over plain HTTP a browser lends no clipboard.
    getSelection().selectAllChildren(source);
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

function checkAsTyped(editor) {
  const marks = document.getElementById("marks");
  const verdict = document.getElementById("filter-check");
  let timer;
  let pending;
  const check = async () => {
    const { signal } = (pending = new AbortController());
    const query = new URLSearchParams({ filter: editor.value });
    const answer = await load(`${editor.dataset.check}?${query}`, signal).catch(() => null);
    if (signal.aborted) return;
    if (!answer) {
      verdict.textContent = "The filter cannot be checked just now.";
      editor.ariaInvalid = null;
      return;
    }
    marks.replaceChildren(...answer.querySelector("[data-marks]").childNodes);
    marks.scrollTop = editor.scrollTop;
    verdict.replaceChildren(...answer.querySelector("[data-verdict]").childNodes);
    editor.ariaInvalid = String(marks.hasChildNodes());
  };
  editor.addEventListener("input", () => {
    pending?.abort();
    marks.replaceChildren();
    clearTimeout(timer);
    timer = setTimeout(check, TYPING_PAUSE_MS);
  });
  editor.addEventListener("scroll", () => (marks.scrollTop = editor.scrollTop));
  check();
}

document.querySelectorAll("[data-live]").forEach(keepLive);
document.querySelectorAll("[data-check]").forEach(checkAsTyped);
document.addEventListener("click", (event) => {
  if (event.target.matches("[data-copy]")) copy(event.target);
});
