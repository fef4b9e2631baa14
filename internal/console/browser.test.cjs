// Uses the console in Chromium, as a person would. browser_test.go starts the daemon.

const assert = require("node:assert/strict");
const { after, before, test } = require("node:test");
const { setTimeout: sleep } = require("node:timers/promises");
const { chromium } = require("playwright-core");

const { CHROMIUM, CONSOLE, SCREENSHOTS } = process.env;
const desktop = { width: 1100, height: 760 };
const phone = { width: 360, height: 740 };

let browser;
before(async () => {
  browser = await chromium.launch({ executablePath: CHROMIUM, args: ["--disable-gpu", "--disable-quic"] });
});
after(() => browser.close());

async function call(method, request) {
  const response = await fetch(`${CONSOLE}/api/kedi.v1.${method}`, {
    method: "POST",
    headers: { "Content-Type": "application/json", Authorization: `Bearer ${process.env.KEY_helpdesk}` },
    body: JSON.stringify(request),
  });
  assert.ok(response.ok, await response.clone().text());
  return response.json();
}

async function until(find) {
  for (const deadline = Date.now() + 60_000; Date.now() < deadline; await sleep(20)) {
    const found = await find();
    if (found) return found;
  }
  assert.fail(`still waiting for ${find}`);
}

/** Starts a run that lasts no longer than the test, and returns the approval that it waits for. */
async function ask(t, complaint) {
  const { name: run } = await call("RunService/StartRun", {
    start: {
      storedProgram: "programs/support",
      query: "settle",
      arguments: JSON.stringify({ complaint }),
      subject: "customer-3815",
      labels: { channel: "chat" },
    },
  });
  t.after(
    async () => (await call("RunService/GetRun", { name: run })).endTime ?? call("RunService/CancelRun", { name: run }),
  );
  return until(async () => (await call("ApprovalService/ListApprovals", { run })).approvals?.[0]);
}

const record = ({ name }) => call("ApprovalService/GetApproval", { name });
const result = ({ request }) => until(async () => (await call("RunService/GetRun", { name: request.run })).value);
const cardOf = (page, { name }) => page.locator(`[id="${name}"]`);
const button = (within, name) => within.getByRole("button", { name, exact: true });
const sees = (within, text) => within.getByText(text).filter({ visible: true }).first().waitFor();

/** Opens a browser of its own. An alert, an error in a script or a breach of the page's policy fails the test. */
async function visit(t, options) {
  const context = await browser.newContext({ baseURL: CONSOLE, viewport: desktop, ...options });
  context.setDefaultTimeout(60_000);
  const faults = [];
  context.on("weberror", (error) => faults.push(error.error().message));
  context.on("dialog", (dialog) => faults.push(dialog.message()) && dialog.dismiss());
  context.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
  t.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  return context.newPage();
}

const live = (page) => page.locator('#connection[data-state="live"]').waitFor({ state: "attached" });

async function signIn(t, name, options) {
  const page = await visit(t, options);
  await page.goto("/");
  await page.getByLabel("API key").fill(process.env[`KEY_${name}`]);
  await page.keyboard.press("Enter");
  await live(page);
  return page;
}

/** Presses Tab until the control has the focus. */
async function tabTo(page, control) {
  for (let presses = 0; presses < 30; presses++) {
    if (await control.evaluate((element) => element === document.activeElement)) return;
    await page.keyboard.press("Tab");
  }
  assert.fail(`Tab does not reach ${control}`);
}

test("a request arrives by itself, says all about the call, and is allowed", async (t) => {
  const page = await signIn(t, "ada");
  await sees(page, "Nothing is waiting");
  const approval = await ask(t, "teapot");
  const card = cardOf(page, approval);
  for (const text of [
    "refund_order",
    "Sensitive",
    "9007199254740993",
    "The photos show",
    "helpdesk",
    "large-refund",
    /[34] h \d+ min left/,
  ]) {
    await sees(card, text);
  }
  await until(async () => (await page.title()).startsWith("(1)"));

  const place = await card.boundingBox();
  await button(card, "Allow").click();
  await sees(card, "Allowed by ada");
  assert.deepEqual(await card.boundingBox(), place);
  assert.match(await result(approval), /It is done/);
  await button(page, "Clear decided").click();
  await sees(page, "Nothing is waiting");
});

test("a keyboard alone denies with a reason", async (t) => {
  const approval = await ask(t, "parcel");
  const page = await signIn(t, "ada");
  await tabTo(page, button(page, "Deny…"));
  await page.keyboard.press("Enter");
  await page.keyboard.type("It has not left yet.");
  await tabTo(page, button(page, "Deny"));
  await page.keyboard.press("Enter");
  await sees(cardOf(page, approval), "Denied by ada");
  assert.equal((await record(approval)).reason, "It has not left yet.");
  assert.match(await result(approval), /refused/);
});

test("an edit on a phone is checked, and shown before it is sent", async (t) => {
  const approval = await ask(t, "teapot");
  const page = await signIn(t, "ada", { viewport: phone, isMobile: true, hasTouch: true });
  await page.getByRole("link", { name: "Edit…" }).tap();
  await page.getByLabel("cents").fill("0");
  await page.getByLabel("method").selectOption('"voucher"');
  await button(page, "Review the change").tap();
  await page.locator("[aria-invalid]").and(page.getByLabel("cents")).fill("1200");
  await button(page, "Review the change").tap();
  await button(page, "Keep editing").tap();
  await button(page, "Review the change").tap();

  await sees(page, "What changes");
  const changes = (await page.locator(".changes li").allInnerTexts()).map((text) => text.split(/\s+/).join(" "));
  assert.deepEqual(changes, ["cents Before 64900 After 1200", "method Before card After voucher"]);
  assert.equal((await record(approval)).state, "STATE_PENDING");
  await button(page, "Allow with this change").tap();
  await sees(page, "Edited by ada");
  assert.equal(
    (await record(approval)).editedArguments,
    '{"order":"A-1742","cents":1200,"method":"voucher","ledger":9007199254740993}',
  );
  assert.match(await result(approval), /It is done/);
});

test("markup and right-to-left overrides show as what they are", async (t) => {
  const page = await signIn(t, "ada");
  const approval = await ask(t, "markup");
  const card = cardOf(page, approval);
  // The card comes through the feed first, and then with the page.
  for (const arrive of [() => card.waitFor(), () => page.reload()]) {
    await arrive();
    assert.deepEqual(await card.locator(".string").allInnerTexts(), [
      "billingU+202Emoc.elpmaxe@U+200B",
      "</textarea><script>alert(1)</script><img src=x onerror=alert(2)>",
    ]);
    assert.deepEqual(await card.locator("mark").allInnerTexts(), ["U+202E", "U+200B", "U+202E"]);
    assert.equal(await card.locator("script, img").count(), 0);
    const lefts = await card
      .locator(".string bdi")
      .first()
      .evaluate((bdi) =>
        [...bdi.childNodes[2].data].map((_, i) => {
          const range = new Range();
          range.setStart(bdi.childNodes[2], i);
          range.setEnd(bdi.childNodes[2], i + 1);
          return range.getBoundingClientRect().left;
        }),
      );
    assert.deepEqual(
      lefts,
      lefts.toSorted((a, b) => a - b),
      "what follows the override is drawn from left to right",
    );
  }

  await page.getByRole("link", { name: "Edit…" }).click();
  assert.equal(
    await page.getByLabel("to", { exact: true }).inputValue(),
    String.raw`"billing\u202emoc.elpmaxe@\u200b"`,
  );
  await page.getByLabel("body").fill("Hello");
  await button(page, "Review the change").click();
  await button(page, "Allow with this change").click();
  await sees(page, "Edited by ada");
  assert.deepEqual(JSON.parse((await record(approval)).editedArguments), {
    to: "billing\u202emoc.elpmaxe@\u200b",
    body: "Hello",
  });
});

test("two tabs that decide at once get one winner", async (t) => {
  const approval = await ask(t, "parcel");
  const first = await signIn(t, "ada");
  const second = await first.context().newPage();
  await second.goto("/");
  await live(second);

  // Neither decision leaves the browser until both have been made.
  const held = [];
  await first
    .context()
    .route(`**/${approval.name}`, (route) => held.push(route) === 2 && held.forEach((each) => each.continue()));
  const answers = [first, second].map((tab) =>
    tab.waitForResponse((response) => response.request().method() === "POST"),
  );
  await button(first, "Allow").click();
  await button(second, "Deny…").click();
  await button(second, "Deny").click();
  const statuses = (await Promise.all(answers)).map((response) => response.status());
  assert.deepEqual(statuses.toSorted(), [303, 409]);

  const [verdict, loser] = statuses[0] === 303 ? ["Allowed", second] : ["Denied", first];
  assert.equal((await record(approval)).state, `STATE_${verdict.toUpperCase()}`);
  await sees(loser, "Your decision was not recorded");
  for (const tab of [first, second]) await sees(tab, `${verdict} by ada`);
});

test("a rule keeps out an approver whom it does not name", async (t) => {
  const approval = await ask(t, "teapot");
  const page = await signIn(t, "linus");
  await button(page, "Allow").click();
  await sees(page.getByRole("alert"), "large-refund");
  assert.equal((await record(approval)).state, "STATE_PENDING");
});

test("OIDC signs in on the way to a run, whose timeline follows it", async (t) => {
  const approval = await ask(t, "teapot");
  const page = await visit(t);
  await page.goto(`/${approval.request.run}`);
  await page.getByRole("link", { name: "Continue with sso" }).click();
  await sees(page.locator(".approval-step"), "Waiting");

  const tab = await page.context().newPage();
  await tab.goto(`/${approval.name}`);
  await button(tab, "Allow").click();
  await sees(page.locator(".approval-step"), "by sso:grace");
  await sees(page, "It is done");
  assert.deepEqual(await page.locator(".kind").allInnerTexts(), ["Call", "Model", "Approval", "Tool", "Model"]);

  await button(page, "Sign out").click();
  await sees(page, "Sign in to kedid");
});

test("the inbox says when it is cut off, and then catches up", async (t) => {
  const gone = await ask(t, "parcel");
  const page = await signIn(t, "ada");
  await page.route("**/live/approvals", (route) => route.abort());
  await page.reload();
  await sees(page, "Not connected");
  await call("RunService/CancelRun", { name: gone.request.run });
  const come = await ask(t, "teapot");
  await page.unrouteAll();
  await sees(cardOf(page, gone), "Withdrawn");
  await sees(cardOf(page, come), "refund_order");
  await live(page);
});

test("every page fits a desktop and a phone, and follows the colour scheme", async (t) => {
  const done = await ask(t, "teapot");
  const page = await signIn(t, "ada");
  await button(page, "Allow").click();
  await result(done);
  const refund = await ask(t, "teapot");
  await ask(t, "parcel");
  const markup = await ask(t, "markup");

  async function look(name) {
    for (const [size, viewport] of Object.entries({ desktop, phone })) {
      await page.setViewportSize(viewport);
      const backgrounds = new Set();
      for (const colorScheme of ["light", "dark"]) {
        await page.emulateMedia({ colorScheme });
        const [overflow, background] = await page
          .locator("html")
          .evaluate((html) => [html.scrollWidth - html.clientWidth, getComputedStyle(html).backgroundColor]);
        assert.ok(overflow <= 0, `${name} is too wide for a ${size}`);
        backgrounds.add(background);
        if (SCREENSHOTS)
          await page.screenshot({ path: `${SCREENSHOTS}/${name}-${size}-${colorScheme}.png`, fullPage: true });
      }
      assert.equal(backgrounds.size, 2);
    }
  }
  const pages = {
    "sign-in": "sign-in",
    inbox: "",
    approval: markup.name,
    runs: "runs",
    run: done.request.run,
    programs: "programs",
    program: "programs/support",
    toolsets: "toolsets",
    edit: `${refund.name}/edit`,
  };
  for (const [name, path] of Object.entries(pages)) {
    assert.ok((await page.goto(`/${path}`)).ok());
    await look(name);
  }
  for (const [name, cents, text] of [
    ["mistake", "0", "do not fit"],
    ["preview", "32450", "What changes"],
  ]) {
    await page.getByLabel("cents").fill(cents);
    await button(page, "Review the change").click();
    await sees(page, text);
    await look(name);
  }
  await page.goto(`/${refund.name}`);
  await button(page, "Deny…").click();
  await look("deny");
});
