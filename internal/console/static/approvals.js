// A button must not move while someone reaches for it. So new cards go at the end, and a card that
// closes keeps its place and its size until the person clears it. Its arguments are never replaced.

import { follow, load, parse } from "./live.js";
import { showTimes } from "./time.js";

const pending = '[data-state="pending"]';
const closed = `[data-state]:not(${pending})`;

/** Keeps the cards in a list current, and sends the decisions that are made on them. */
export function followApprovals(list) {
  const inInbox = list.id === "inbox";
  const mentioned = new Set();
  const handlers = {
    card(html) {
      const card = parse(html).querySelector(".card");
      mentioned.add(card.id);
      if (document.getElementById(card.id)) {
        update(card);
      } else if (inInbox && card.matches(pending)) {
        card.classList.add("new");
        list.append(card);
        showTimes();
      }
    },
    // A card that the feed has not mentioned by now has closed while no one was listening.
    "caught-up"() {
      for (const card of list.querySelectorAll(pending)) {
        if (!mentioned.has(card.id)) refresh(card);
      }
    },
    count(count) {
      if (!inInbox) return;
      document.title = `${count ? `(${count}) ` : ""}Inbox · kedid`;
      document.getElementById("count").textContent = count ? `${count} waiting` : "";
      document.getElementById("more").hidden = count <= list.querySelectorAll(pending).length;
    },
  };
  const url = () => {
    mentioned.clear();
    return inInbox || list.querySelector(pending) ? list.dataset.approvals : undefined;
  };
  follow(url, handlers, { whileHidden: inInbox });

  list.addEventListener("click", ({ target }) => {
    const dialog = target.closest(".card")?.querySelector("dialog");
    if (target.matches("[data-opens]")) dialog.showModal();
    if (target.matches("[data-closes]")) dialog.close();
  });
  list.addEventListener("submit", (event) => {
    event.preventDefault();
    decide(event.target, event.submitter);
  });
  document.getElementById("clear")?.addEventListener("click", () => {
    for (const card of list.querySelectorAll(closed)) card.remove();
    list.querySelector(".card")?.focus();
  });
}

/** Gives the card on the page the state and the outcome of a newer copy. */
function update(newer) {
  const card = document.getElementById(newer.id);
  if (card.dataset.state === newer.dataset.state) return;
  card.dataset.state = newer.dataset.state;
  for (const outcome of card.querySelectorAll(".outcome")) {
    outcome.replaceChildren(...newer.querySelector(".outcome").cloneNode(true).childNodes);
  }
  // An edit that the run refuses makes a card pending again.
  for (const button of card.querySelectorAll("[name=decision]")) button.disabled = !card.matches(pending);
  if (document.hidden && card.matches(`#inbox > ${closed}`) && !card.querySelector("dialog[open]")) card.remove();
  showTimes();
}

async function refresh(card) {
  const newer = (await load(card.dataset.path)).getElementById(card.id);
  if (newer && card.isConnected) update(newer);
}

async function decide(form, button) {
  const card = form.closest(".card");
  if (card.ariaBusy) return;
  const problem = form.querySelector(".problem") ?? card.querySelector(":scope > .problem");
  card.ariaBusy = "true";
  problem.replaceChildren();
  try {
    const page = await load(form.action, { method: "POST", body: new URLSearchParams(new FormData(form, button)) });
    const newer = page.getElementById(card.id);
    const refusal = page.querySelector("[data-problem]");
    if (!newer && !refusal) throw new Error("the answer is not the console's");
    if (newer && card.isConnected) update(newer);
    if (refusal) {
      problem.replaceChildren("Your decision was not recorded. ", ...refusal.childNodes);
    } else {
      card.querySelector("dialog").close();
      card.focus({ preventScroll: true });
    }
  } catch {
    problem.textContent = "The daemon did not answer, so your decision may not have been recorded. Try again.";
  } finally {
    card.ariaBusy = null;
  }
}
