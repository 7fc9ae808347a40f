// Endpoints that only `flashgate demo` has.

export async function demoToken(): Promise<string | undefined> {
  try {
    const response = await fetch('demo/console', { signal: AbortSignal.timeout(5000) });
    return response.ok ? (await response.json()).adminToken : undefined;
  } catch {
    return undefined;
  }
}

/** Starts a simulated crowd on a new sale, and returns the sale's id. */
export async function releaseCrowd(): Promise<string> {
  const response = await fetch('demo/crowd', { method: 'POST' });
  if (!response.ok) throw new Error(`The demo could not start a crowd: HTTP ${response.status}.`);
  return (await response.json()).saleId;
}
