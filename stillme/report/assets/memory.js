// The server draws each round. This only sends the form, and opens the way down to a node.

const form = $("form");
$("[type=range]").oninput = ({ target }) => (form.elements.turn.value = target.value);
form.onchange = () => form.requestSubmit();

for (const link of $$("#overview a")) {
  link.onclick = () => {
    for (let branch = $(link.getAttribute("href")); branch; branch = branch.parentElement.closest("details")) {
      branch.open = true;
    }
  };
}
