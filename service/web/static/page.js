// Comforts for every page. Each page works without them.

const POLL_MS = 700;
const RETRY_MS = 3000;

async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // The clipboard API needs HTTPS or localhost.
    const put = (event) => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", put, { once: true });
    return document.execCommand("copy");
  }
}

function offerCopy(button) {
  const label = button.querySelector("span");
  const resting = label.textContent;
  button.hidden = false;
  button.addEventListener("click", async () => {
    label.textContent = (await copy(JSON.parse(button.dataset.copy))) ? "Copied" : "Could not copy";
    setTimeout(() => (label.textContent = resting), 2000);
  });
}

// The server draws the progress. Only the parts that changed are replaced, so a screen reader hears just the news.
async function follow(url) {
  let pause = POLL_MS;
  try {
    const response = await fetch(url, { redirect: "manual" });
    if (response.status >= 500) throw new Error(response.statusText);
    if (response.status !== 200) return location.reload(); // the job has ended, or may no longer be seen
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    for (const part of fresh.querySelectorAll("[data-part]")) {
      const shown = document.getElementById(part.id);
      if (shown.innerHTML !== part.innerHTML) shown.replaceChildren(...part.childNodes);
    }
  } catch {
    pause = RETRY_MS;
  }
  document.getElementById("offline").hidden = pause === POLL_MS;
  setTimeout(follow, pause, url);
}

document.querySelectorAll("[data-copy]").forEach(offerCopy);

for (const time of document.querySelectorAll("time")) {
  time.textContent = new Date(time.dateTime).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

const live = document.querySelector("[data-follow]");
if (live) setTimeout(follow, POLL_MS, live.dataset.follow);
