const COUNTRIES = new Intl.DisplayNames('en', { type: 'region', fallback: 'none' });

/** Intl also knows groups of countries, and old or informal codes such as UK, which it maps to others. */
export const isCountry = (code: string): boolean =>
  /^(?!EU|EZ|UN|QO|X[AB]|ZZ)[A-Z]{2}$/.test(code) &&
  COUNTRIES.of(code) !== undefined &&
  new Intl.Locale(`und-${code}`).region === code;
