// Runs Cypress's command line, with a display that lasts as long as it does.
"use strict";
const { spawn } = require("child_process");
const crypto = require("crypto");
const fs = require("fs");
const path = require("path");

const CLI = path.join(__dirname, "cli/node_modules/cypress/bin/cypress");
const NEED_A_DISPLAY = ["run", "open", "verify", "info"];

// Cypress notes beside its binary that it has verified it, so the cache must be writable.
function linkBinary() {
  const [version] = fs.readdirSync(path.join(__dirname, "binary"))
    .filter((name) => fs.existsSync(path.join(__dirname, "binary", name, "Cypress")));
  const folder = path.join(process.env.CYPRESS_CACHE_FOLDER, version);
  fs.mkdirSync(folder, { recursive: true });
  try {
    fs.symlinkSync(path.join(__dirname, "binary", version, "Cypress"), path.join(folder, "Cypress"));
  } catch (error) {
    if (error.code !== "EEXIST") throw error;
  }
}

// An Xauthority entry for any address and display: a family, then four counted fields.
function cookie() {
  const fields = ["", "", "MIT-MAGIC-COOKIE-1", crypto.randomBytes(16)].map((f) => Buffer.from(f));
  return Buffer.concat([Buffer.of(0xff, 0xff), ...fields.flatMap((f) => [Buffer.of(0, f.length), f])]);
}

// Its abstract socket needs no /tmp. On the host's network, the cookie keeps other users out.
function startDisplay() {
  const authority = path.join(process.env.CYPRESS_CACHE_FOLDER, `../xauthority-${process.pid}`);
  fs.writeFileSync(authority, cookie(), { mode: 0o600 });
  const server = spawn(path.join(__dirname, "bin/Xvfb"), [
    "-displayfd", "3", "-auth", authority, "-nolisten", "tcp", "-nolisten", "unix", "-noreset",
    "-screen", "0", "1920x1080x24", "-extension", "GLX",
    "-xkbdir", path.join(__dirname, "usr/share/X11/xkb"),
  ], {
    stdio: ["ignore", "ignore", "pipe", "pipe"],
    env: { PATH: path.join(__dirname, "bin") },
  });
  process.on("exit", () => {
    server.kill();
    fs.rmSync(authority, { force: true });
  });
  let log = "";
  server.stderr.on("data", (text) => (log = (log + text).slice(-4096)));
  return new Promise((resolve, reject) => {
    let number = "";
    server.on("error", reject);
    server.on("close", () => reject(new Error(`the display did not start:\n${log}`)));
    server.stdio[3].on("data", (text) => {
      number += text;
      if (number.endsWith("\n")) resolve({ DISPLAY: `:${number.trim()}`, XAUTHORITY: authority });
    });
  });
}

async function main(words) {
  linkBinary();
  const wanted = !process.env.DISPLAY && NEED_A_DISPLAY.includes(words[0]);
  const env = { ...process.env, ...(wanted ? await startDisplay() : {}) };
  const cli = spawn(process.execPath, [CLI, ...words], { stdio: "inherit", env });
  for (const signal of ["SIGHUP", "SIGINT", "SIGTERM"]) process.on(signal, () => cli.kill(signal));
  cli.on("exit", (code, signal) => process.exit(code ?? 128 + require("os").constants.signals[signal]));
}

main(process.argv.slice(2)).catch((error) => {
  console.error(`cypress: ${error.message}`);
  process.exit(1);
});
