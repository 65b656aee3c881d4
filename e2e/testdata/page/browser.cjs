// Drives Chromium for the page's tests. Each line of stdin is [step, ...arguments], and is answered by {value} or {error}.
// Its own arguments: Chromium, the folders of playwright-core and axe-core, and a folder for screenshots or "".
const fs = require("node:fs");
const [executablePath, playwright, axe, shots] = process.argv.slice(2);

async function main() {
  /** @type {import("playwright-core").Browser} */
  const browser = await require(playwright).chromium.launch({
    executablePath,
    args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"],
  });
  const wide = { width: 1100, height: 760 };
  const context = await browser.newContext({ viewport: wide, reducedMotion: "reduce" });
  context.setDefaultTimeout(60_000);
  const page = await context.newPage();
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(String(error)));
  page.on("dialog", (dialog) => (faults.push("a script opened a dialog"), dialog.dismiss()));
  page.on("console", (message) => /Content.Security.Policy/i.test(message.text()) && faults.push(message.text()));

  /** @type {string[]} all that the page was sent */
  const received = [];
  // The browser drops an answer's body when it leaves the screen, so each is read on its way there.
  await context.exposeFunction("received", (/** @type {string} */ text) => received.push(text));
  await context.addInitScript(`{
    const real = fetch;
    window.fetch = async (...given) => {
      const response = await real(...given);
      await received(await response.clone().text());
      return response;
    };
    addEventListener("DOMContentLoaded", () => received(document.documentElement.outerHTML));
  }`);

  /** @param {string} name */
  const shoot = async (name) => shots && page.screenshot({ path: `${shots}/${name}.png`, fullPage: !(await page.locator("dialog[open]").count()) });

  /**
   * Returns what is wrong with the screen: all that axe-core finds in either theme, and a need to scroll sideways at 360 px.
   * @param {string} name
   */
  async function audit(name) {
    const found = [];
    await page.evaluate("scrollTo(0, 0)");
    await page.evaluate(`window.axe || ${fs.readFileSync(axe + "/axe.min.js", "utf8")}; 0`);
    for (const [colorScheme, options] of /** @type {const} */ ([["dark", "{runOnly: 'color-contrast'}"], ["light", "{}"]])) {
      await page.emulateMedia({ colorScheme });
      found.push(...(await page.evaluate(`axe.run(${options}).then((r) => r.violations.map((v) => "${colorScheme}: " + v.id + " at " + v.nodes[0].html))`)));
      await shoot(`${name}-${colorScheme}`);
    }
    await page.setViewportSize({ width: 360, height: 700 });
    if (await page.evaluate("document.documentElement.scrollWidth > innerWidth")) found.push("it is wider than a narrow window");
    await shoot(`${name}-narrow`);
    await page.setViewportSize(wide);
    return [...found, ...faults.splice(0)].join("\n");
  }

  /**
   * Finds an element once no form is waiting. A test may see a form's effect before the page has the reply, which clears the form.
   * @param {string} selector
   */
  async function answered(selector) {
    await page.locator("form[aria-busy]").first().waitFor({ state: "detached" });
    return page.locator(selector);
  }

  /** @type {Record<string, (...given: string[]) => Promise<unknown>>} */
  const steps = {
    audit,
    go: async (address) => String((await page.goto(address))?.status()),
    click: async (selector) => (await answered(selector)).click(),
    fill: async (selector, text) => (await answered(selector)).fill(text),
    choose: async (selector, label) => void (await (await answered(selector)).selectOption({ label })),
    delay: async (address) => void (await page.route(address, (route) => void setTimeout(() => route.continue(), 1000), { times: 1 })),
    press: (key) => page.keyboard.press(key),
    focus: (selector) => page.locator(selector).focus(),
    see: (selector) => page.locator(selector).first().waitFor(),
    gone: (selector) => page.locator(selector).waitFor({ state: "hidden" }),
    evaluate: async (script) => String(await page.evaluate(script)),
    received: async () => received.join("\n"),
  };
  for await (const line of require("node:readline").createInterface({ input: process.stdin })) {
    const [step, ...given] = JSON.parse(line);
    try {
      console.log(JSON.stringify({ value: await steps[step](...given) }));
    } catch (error) {
      console.log(JSON.stringify({ error: `${error}\nthe screen has:\n${await page.locator("body").innerText().catch(String)}` }));
    }
  }
  await browser.close();
}

main();
