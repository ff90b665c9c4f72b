document.getElementById("search").addEventListener("input", (event) => {
  const wanted = event.target.value.toLowerCase();
  for (const row of document.querySelectorAll("#search ~ section tbody tr")) {
    row.hidden = !row.textContent.toLowerCase().includes(wanted);
  }
});
