// Buttons that settle something. They take no click that was aimed at whatever stood in their place a moment before.
import { h } from "./dom.js";

const PAUSE_MS = 700;
const states = new WeakMap();

export function decisionButton(selector, label, decide) {
  const onclick = ({ detail: clicks }) => clicks <= 1 && button.ariaDisabled !== "true" && decide();
  const button = h(selector, { type: "button", ariaDisabled: "true", "data-decides": "", onclick }, label);
  return button;
}

// A settled card keeps its size and its place, so that no other card slides under the pointer.
export function closeCard(card) {
  card.dataset.closed = "";
  for (const field of card.querySelectorAll("input, textarea, select")) field.disabled = true;
}

export const isOpen = (card) => !("closed" in card.dataset || "deciding" in card.dataset);

// Marks the card while its own decision is on the way, so that a poll does not take that for someone else's.
export async function deciding(card, request) {
  card.dataset.deciding = "";
  try {
    const response = await request;
    closeCard(card);
    dispatchEvent(new Event("settled"));
    return response;
  } finally {
    delete card.dataset.deciding;
  }
}

function trackPositions(byUser) {
  for (const button of document.querySelectorAll("[data-decides]")) {
    const { x, y } = button.getBoundingClientRect();
    const state = states.get(button) ?? {};
    const hasMoved = !(Math.hypot(x - state.x, y - state.y) < 4);
    states.set(button, Object.assign(state, { x, y }));
    if (!hasMoved || byUser) continue;
    button.ariaDisabled = "true"; // Not `disabled`, which would take the keyboard's focus away.
    clearTimeout(state.timer);
    state.timer = setTimeout(() => (button.ariaDisabled = null), PAUSE_MS);
  }
}

const changes = { subtree: true, childList: true, attributeFilter: ["hidden"] };
new MutationObserver(() => trackPositions(false)).observe(document.body, changes);
for (const type of ["scroll", "resize", "input", "toggle"]) addEventListener(type, () => trackPositions(true), true);
