// Light, dark, or as the system has it.

const NAME = "dipserve-theme";

export function offerThemes(select) {
  const apply = () => {
    document.documentElement.style.colorScheme = select.value;
    dispatchEvent(new Event("themechange"));
  };
  select.value = localStorage.getItem(NAME) ?? select.value;
  select.onchange = () => {
    localStorage.setItem(NAME, select.value);
    apply();
  };
  matchMedia("(prefers-color-scheme: dark)").onchange = apply;
  apply();
}
