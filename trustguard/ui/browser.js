// The part of the frame, actions.py and address.py that only the browser can do. It is set up once for each page load.
const DOUBLE_CLICK_MS = 700, DOUBLE_CLICK_PIXELS = 12;
const BUTTONS = ".stButton button, .stFormSubmitButton button, [data-testid=stPopoverButton], .stButtonGroup button";
const ACTIONS = "[class*=st-key-action_] button";
const TEXT_BOXES = "[class*=st-key-field_] :is(textarea, .stTextInput input, .stNumberInput input)";
const ANY_TEXT_BOXES = ".stTextArea textarea, .stTextInput input";
const NARROW_WINDOW = "(width < 768px)";

function keyOf(element, kind) {
  return element.closest(`[class*=st-key-${kind}_]`).className.match(`st-key-${kind}_[0-9a-f]+`)[0];
}

function whenDrawn(selector, visit) {
  const look = () => document.querySelectorAll(selector).forEach(visit);
  new MutationObserver(look).observe(document.body, { childList: true, subtree: true });
  look();
}

function swallow(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

// React notices a value only if it is set past its own setter.
function typeInto(box, text) {
  Object.getOwnPropertyDescriptor(Object.getPrototypeOf(box), "value").set.call(box, text);
  box.dispatchEvent(new Event("input", { bubbles: true }));
}

// By a double click's second half, another record's button may lie under the pointer.
function dropSecondClicks() {
  let first = null, dropping = false;
  // An edit ends a double click, and needs no key: a text can be pasted, dictated or filled in by the browser.
  for (const type of ["keydown", "beforeinput"]) addEventListener(type, () => { first = null; }, true);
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

// Streamlit does not send a number that is out of range, and drops an unfinished date when the focus leaves it.
// An action would then use the value from before.
function stopAtInvalidFields() {
  let unfinished = null;
  addEventListener("pointerdown", () => {
    unfinished = document.querySelector("[data-testid=stDateInputField]:focus-within [data-placeholder]");
  }, true);
  addEventListener("click", (event) => {
    const button = event.target.closest?.(ACTIONS);
    if (!button) return;
    const near = button.closest("[data-testid=stPopoverBody], [role=dialog], [data-testid=stForm]") ?? document;
    const invalid = (event.detail > 0 && unfinished) || near.querySelector("[aria-invalid=true]");
    if (!invalid) return;
    swallow(event);
    invalid.focus();
  }, true);
}

// Streamlit sends a text only when its box loses the focus, which a reload or Back never makes it do.
// The tab holds such a text, and types it again when the box is next drawn.
function keepUnsentText() {
  let typing = null;
  addEventListener("input", ({ target }) => { typing = target.matches?.(TEXT_BOXES) ? target : null; }, true);
  addEventListener("focusout", () => { typing = null; }, true);
  for (const type of ["beforeunload", "popstate"]) {
    addEventListener(type, () => typing && sessionStorage.setItem(keyOf(typing, "field"), typing.value), true);
  }
  whenDrawn(TEXT_BOXES, (box) => {
    const key = keyOf(box, "field"), text = sessionStorage.getItem(key);
    if (text === null) return;
    sessionStorage.removeItem(key);
    typeInto(box, text);
    // React sends a value once it has drawn it.
    setTimeout(() => box.dispatchEvent(new FocusEvent("focusout", { bubbles: true })));
  });
}

// A step that works clears its boxes by replacing them, which may take a moment. Whatever is typed into one
// in that moment belongs to the next step, so it moves to the new box.
function keepTextTypedAhead() {
  let sent = new Map();
  const send = () => {
    const filled = [...document.querySelectorAll(ANY_TEXT_BOXES)].filter((box) => box.value);
    sent = new Map(filled.map((box) => [box, { text: box.value, place: placeOf(box) }]));
  };
  addEventListener("click", ({ target }) => target.closest?.(ACTIONS) && send(), true);
  addEventListener("keydown", ({ key, target, ctrlKey, metaKey }) => {
    const submits = key === "Enter" && (target.matches("input") || ctrlKey || metaKey);
    if (submits && target.closest("[data-testid=stForm]")?.querySelector(ACTIONS)) send();
  }, true);
  whenDrawn(ANY_TEXT_BOXES, (box) => {
    for (const [old, { text, place }] of sent) {
      if (old.isConnected || placeOf(box) !== place) continue;
      sent.delete(old);
      const ahead = old.value.startsWith(text) ? old.value.slice(text.length).trimStart() : old.value;
      if (!ahead || box.value) continue;
      box.focus({ preventScroll: true });
      typeInto(box, ahead);
    }
  });
}

// The same for a box and the one that replaces it. A draft's key names its record.
function placeOf(box) {
  const field = box.matches(TEXT_BOXES) ? keyOf(box, "field") : "";
  return [location.href, field, box.getAttribute("aria-label")].join(" ");
}

function saveReadyFiles() {
  const saved = new Set();
  whenDrawn("[class*=st-key-save_] .stDownloadButton button", (button) => {
    const key = keyOf(button, "save");
    if (!saved.has(key)) button.click();
    saved.add(key);
  });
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

// A plain link would load the whole app again. Streamlit follows a change of the history without that.
function followLinksInPlace() {
  addEventListener("click", (event) => {
    const link = event.target.closest?.("a.tg-link");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    swallow(event);
    if (event.detail > 1) return;
    History.prototype.pushState.call(history, null, "", link.href);
    dispatchEvent(new PopStateEvent("popstate"));
    document.querySelector("[data-testid=stMain]")?.scrollTo(0, 0);
  }, true);
}

// In a narrow window the sidebar covers the page. Streamlit leaves it open after a choice, and after a reload.
function closeSidebarOverPage() {
  const close = () => {
    if (!matchMedia(NARROW_WINDOW).matches) return;
    document.querySelector("[data-testid=stSidebarCollapseButton] button")?.click();
  };
  const after = (type, isChoice) => addEventListener(type, (event) => isChoice(event) && setTimeout(close));
  after("click", ({ target }) => target.closest?.("[data-testid=stSidebar] :is(a, .stButtonGroup [role=radio])"));
  after("keyup", ({ key, target }) => key === "Enter" && target.matches?.("[data-testid=stSidebar] input"));
  close();
}

export default function ({ data }) {
  if (!window.trustguardIsSetUp) {
    window.trustguardIsSetUp = true;
    [dropSecondClicks, stopAtInvalidFields, keepUnsentText, keepTextTypedAhead, saveReadyFiles, keepHistoryShort,
      followLinksInPlace, closeSidebarOverPage].forEach((setUp) => setUp());
  }
  document.cookie = `${data.cookie}=${data.browser}; path=/; SameSite=Lax`;
}
