// The name under which this browser teaches.
import { byId } from "./dom.js";

export const teacherName = () => localStorage.getItem("teacher");

/** Asks for it the first time. */
export async function teacher() {
  if (!teacherName()) await ask();
  if (!teacherName()) throw new Error("Nothing was taught: lessons need your name.");
  return teacherName();
}

function ask() {
  byId("name").value = teacherName() ?? "";
  byId("naming").showModal();
  return new Promise((closed) => byId("naming").addEventListener("close", closed, { once: true }));
}

function showName() {
  byId("teacher").textContent = teacherName() ? `Teaching as ${teacherName()}` : "Give your name";
}

byId("naming").addEventListener("submit", (event) => {
  event.preventDefault();
  localStorage.setItem("teacher", byId("name").value.trim());
  byId("naming").close();
  showName();
});
byId("naming").addEventListener("mousedown", (event) => {
  if (!event.target.matches("input")) event.preventDefault(); // or a double click's second would take the focus
});
byId("teacher").addEventListener("click", ask);
window.addEventListener("storage", showName);
showName();
