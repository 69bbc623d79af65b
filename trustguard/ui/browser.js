// The part of actions.py and address.py that only the browser can do. It is set up once for each page load.
const DOUBLE_CLICK_MS = 700, DOUBLE_CLICK_PIXELS = 12;
const BUTTONS = ".stButton button, .stFormSubmitButton button, [data-testid=stPopoverButton]";
const ACTIONS = "[class*=st-key-action_] button";

function swallow(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

// By a double click's second half, another record's button may lie under the pointer.
function dropSecondClicks() {
  let first = null, dropping = false;
  addEventListener("keydown", () => { first = null; }, true);
  addEventListener("pointerdown", (event) => {
    dropping = first !== null && event.timeStamp - first.timeStamp < DOUBLE_CLICK_MS
      && Math.hypot(event.clientX - first.clientX, event.clientY - first.clientY) < DOUBLE_CLICK_PIXELS;
    if (!dropping) first = null;
  }, true);
  for (const type of ["pointerdown", "mousedown", "pointerup", "mouseup", "click"]) {
    addEventListener(type, (event) => {
      const byPointer = type !== "click" || event.detail > 0;
      if (dropping && byPointer) swallow(event);
      else if (type === "click" && byPointer && event.target.closest?.(BUTTONS)) first = event;
    }, true);
  }
}

// Streamlit keeps a value that is out of range to itself, so an action would use the one before it.
function stopAtInvalidFields() {
  addEventListener("click", (event) => {
    const button = event.target.closest?.(ACTIONS);
    if (!button) return;
    const near = button.closest("[data-testid=stPopoverBody], [role=dialog], [data-testid=stForm]") ?? document;
    const invalid = near.querySelector("[aria-invalid=true]");
    if (!invalid) return;
    swallow(event);
    invalid.focus();
  }, true);
}

// Streamlit sends a text only when its box loses the focus, which a reload or Back never makes it do.
function sendTextBeforeLeaving() {
  for (const type of ["beforeunload", "popstate"]) {
    addEventListener(type, () => document.activeElement?.blur(), true);
  }
}

function saveReadyFiles() {
  const saved = new Set();
  new MutationObserver(() => {
    for (const button of document.querySelectorAll("[class*=st-key-save_] .stDownloadButton button")) {
      const mark = button.closest("[class*=st-key-save_]").className.match(/st-key-save_(\w+)/)[1];
      if (saved.has(mark)) continue;
      saved.add(mark);
      button.click();
    }
  }).observe(document.body, { childList: true, subtree: true });
}

// Streamlit adds every change of the query to the history. Back should stop only where a subject changed.
function keepHistoryShort() {
  const push = history.pushState.bind(history);
  history.pushState = (state, title, address) => {
    const now = new URL(location), next = new URL(address, location);
    const changed = [...now.searchParams].some(([name, value]) => (next.searchParams.get(name) ?? value) !== value);
    if (changed || next.pathname !== now.pathname) push(state, title, address);
    else history.replaceState(state, title, address);
  };
}

export default function ({ data }) {
  if (!window.trustguardIsSetUp) {
    window.trustguardIsSetUp = true;
    [dropSecondClicks, stopAtInvalidFields, sendTextBeforeLeaving, saveReadyFiles, keepHistoryShort].forEach((setUp) => setUp());
  }
  document.cookie = `${data.cookie}=${data.browser}; path=/; SameSite=Lax`;
}
