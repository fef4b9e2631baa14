// The daemon renders every page and every card. These modules only keep them current.

import { followApprovals } from "./approvals.js";
import { followRun } from "./run.js";
import { showTimes } from "./time.js";

showTimes();
setInterval(showTimes, 1000);

const cards = document.querySelector("[data-approvals]");
if (cards) followApprovals(cards);

const run = document.querySelector("[data-run]");
if (run) followRun(run);

// Whoever types a value no longer means null.
document.addEventListener("input", ({ target }) => {
  const none = target.closest(".field")?.querySelector(".null input");
  if (none && none !== target) none.checked = false;
});
