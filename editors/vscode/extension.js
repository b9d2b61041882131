// Starts `ptxlint server`. Checking runs some of the project's code, so nothing starts until the workspace is trusted.
"use strict";

const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

const LANGUAGES = ["cuda-cpp", "cpp", "c", "python", "opencl", "ptx"];
const DOCUMENTS = LANGUAGES.map((language) => ({ scheme: "file", language }));

let client;
let log;
let status;
// Starts and stops wait for each other, so that two quick restarts leave one server.
let lastChange = Promise.resolve();

function findProgram(configured, folders) {
  if (configured.startsWith("~/")) return path.join(os.homedir(), configured.slice(2));
  if (configured) return configured.includes("/") ? path.resolve(folders[0] ?? "", configured) : configured;
  return folders.map((folder) => path.join(folder, ".venv", "bin", "ptxlint")).find(fs.existsSync) ?? "ptxlint";
}

function showOff(reason, title, command, ...parameters) {
  status.text = "$(warning) ptxlint is off";
  status.tooltip = reason;
  status.command = { title, command, arguments: parameters };
  status.show();
}

async function start() {
  if (!vscode.workspace.isTrusted) {
    const reason = "Checking runs some of the project's code, so ptxlint needs a trusted workspace.";
    showOff(reason, "Manage Workspace Trust", "workbench.trust.manage");
    return;
  }
  const settings = vscode.workspace.getConfiguration("ptxlint");
  const folders = (vscode.workspace.workspaceFolders ?? []).map((folder) => folder.uri.fsPath);
  const command = findProgram(settings.get("path"), folders);
  const server = { command, args: ["server", ...settings.get("arguments")], options: { cwd: folders[0] } };
  client = new LanguageClient("ptxlint", "ptxlint", server, { documentSelector: DOCUMENTS, outputChannel: log });
  status.hide();
  try {
    await client.start();
  } catch (error) {
    const reason = `Cannot start "${command} server": ${error.message ?? error}. Set ptxlint.path to the program.`;
    log.error(reason);
    showOff(reason, "Open Settings", "workbench.action.openSettings", "ptxlint");
  }
}

async function stop() {
  const stopping = client;
  client = undefined;
  if (stopping?.isRunning()) await stopping.dispose().catch((error) => log.error(error));
}

function restart() {
  return (lastChange = lastChange.then(stop).then(start));
}

exports.activate = function (context) {
  log = vscode.window.createOutputChannel("ptxlint", { log: true });
  status = vscode.window.createStatusBarItem("ptxlint.status", vscode.StatusBarAlignment.Left);
  status.name = "ptxlint";
  context.subscriptions.push(
    log,
    status,
    vscode.commands.registerCommand("ptxlint.restart", restart),
    vscode.commands.registerCommand("ptxlint.showLog", () => log.show()),
    vscode.workspace.onDidGrantWorkspaceTrust(restart),
    vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("ptxlint") && restart()),
  );
  return restart();
};

exports.deactivate = function () {
  return lastChange.then(stop);
};
