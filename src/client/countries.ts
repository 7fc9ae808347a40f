const COUNTRIES = new Intl.DisplayNames('en', { type: 'region', fallback: 'none' });

/** Ignores case. Rejects Intl's other region codes: groups of countries, and old or informal codes such as UK. */
export function isCountry(typed: string): boolean {
  const code = typed.toUpperCase();
  return (
    /^(?!EU|EZ|UN|QO|X[AB]|ZZ)[A-Z]{2}$/i.test(typed) &&
    COUNTRIES.of(code) !== undefined &&
    new Intl.Locale(`und-${code}`).region === code
  );
}
