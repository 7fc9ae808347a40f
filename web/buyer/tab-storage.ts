// Some browsers forbid storage. The page can then show the sale, but not sign anyone in.

export function recall(name: string): string | undefined {
  try {
    return sessionStorage.getItem(`flashgate:${name}`) ?? undefined;
  } catch {
    return undefined;
  }
}

export function keep(name: string, value: string | undefined): void {
  try {
    if (value === undefined) sessionStorage.removeItem(`flashgate:${name}`);
    else sessionStorage.setItem(`flashgate:${name}`, value);
  } catch {}
}
