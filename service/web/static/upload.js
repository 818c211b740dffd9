// Dropped files and folders go into the form's own inputs, and the form is then sent as it is without this script.

const form = document.getElementById("submit");
const zone = document.getElementById("drop");
const chosen = document.getElementById("chosen");
const problem = document.getElementById("too-much");
const clear = document.getElementById("clear");
const send = document.getElementById("send");
const [fileInput, folderInput] = zone.querySelectorAll("input[type=file]");
const leftOut = JSON.parse(zone.dataset.leftOut);
const restingLabel = send.textContent;
const MB = 1024 * 1024;

const pathOf = (file) => file.webkitRelativePath || file.name;
const isWanted = (file) => !pathOf(file).split("/").slice(1, -1).some((name) => leftOut.includes(name));

async function filesUnder(entry) {
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) => entry.file(resolve, reject));
    return [new File([file], entry.fullPath.slice(1))];
  }
  const reader = entry.createReader();
  const files = [];
  for (;;) {
    const batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!batch.length) return files;
    const wanted = batch.filter((child) => child.isFile || !leftOut.includes(child.name));
    files.push(...(await Promise.all(wanted.map(filesUnder))).flat());
  }
}

function choose(files) {
  const transfer = new DataTransfer();
  for (const file of files) transfer.items.add(new File([file], pathOf(file)));
  folderInput.value = "";
  fileInput.files = transfer.files;

  const bytes = files.reduce((sum, file) => sum + file.size, 0);
  const size = bytes < MB ? `${Math.ceil(bytes / 1024)} kB` : `${(bytes / MB).toFixed(1)} MB`;
  const top = files.length ? pathOf(files[0]).split("/")[0] : "";
  const more = files.length > 1 ? `${files.length} files, ` : "";
  const name = files.every((file) => pathOf(file).split("/")[0] === top) ? `${top}: ` : "";
  chosen.textContent = files.length ? `${name}${more}${size}` : "";
  zone.classList.toggle("filled", files.length > 0);
  clear.hidden = !files.length;
  const isTooLarge = bytes > zone.dataset.maxMb * MB;
  const isTooMany = files.length > Number(zone.dataset.maxFiles);
  const limit = isTooLarge ? `${zone.dataset.maxMb} MB` : `${zone.dataset.maxFiles} files`;
  refuse(isTooLarge || isTooMany ? `That is over ${limit}. Leave out data sets and checkpoints.` : "");
  if (files.length && form.elements.kept_file) form.elements.kept_file.checked = false;
}

function refuse(message) {
  problem.textContent = message;
  fileInput.setCustomValidity(message);
}

async function drop(event) {
  if (!event.dataTransfer.types.includes("Files") || event.target.matches("#patch-file")) return;
  event.preventDefault();
  zone.classList.remove("over");
  const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
  const found = items.map((item) => {
    const entry = item.webkitGetAsEntry();
    return entry ? filesUnder(entry) : [item.getAsFile()];
  });
  try {
    choose((await Promise.all(found)).flat());
  } catch (error) {
    choose([]);
    problem.textContent = `That could not be read: ${error.message}`;
  }
}

document.addEventListener("drop", drop);
document.addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  zone.classList.add("over");
});
document.addEventListener("dragleave", () => zone.classList.remove("over"));
for (const input of [fileInput, folderInput]) {
  input.addEventListener("change", () => choose([...input.files].filter(isWanted)));
}
clear.addEventListener("click", () => {
  choose([]);
  fileInput.focus();
});
form.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
});
form.addEventListener("submit", () => {
  send.disabled = true;
  send.textContent = "Sending…";
});
window.addEventListener("pageshow", (event) => {
  send.disabled = false;
  send.textContent = restingLabel;
  if (event.persisted || fileInput.files.length) choose([...fileInput.files]);
});
zone.classList.add("scripted");
