// Converts between the API's minor units and the amounts that people read and type.

// ISO 4217. Intl has other figures for some currencies, such as HUF and IDR, and they vary by browser.
const NO_DECIMALS = /^(BIF|CLP|DJF|GNF|ISK|JPY|KMF|KRW|PYG|RWF|UGX|UYI|VND|VUV|XAF|XOF|XPF)$/i;
const THREE_DECIMALS = /^(BHD|IQD|JOD|KWD|LYD|OMR|TND)$/i;

/** How many decimals the currency has: 2 where 100 minor units make one. */
export function decimalsOf(currency: string): number {
  if (NO_DECIMALS.test(currency)) return 0;
  return THREE_DECIMALS.test(currency) ? 3 : 2;
}

/** 1290 in EUR is "12.90". */
export function amountText(minorUnits: number, currency: string): string {
  const decimals = decimalsOf(currency);
  const digits = String(minorUnits).padStart(decimals + 1, '0');
  return decimals ? `${digits.slice(0, -decimals)}.${digits.slice(-decimals)}` : digits;
}

/** 1290 in EUR is "12,90 €" in German. With no locale, the reader's own is used. */
export function formatMoney(minorUnits: number, currency: string, locale?: string): string {
  const decimals = decimalsOf(currency);
  const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  return (minorUnits / 10 ** decimals).toLocaleString(locale, { style: 'currency', currency, ...digits });
}

/** The message is written to follow the rejected text: `"1,299" could be 1299 or 1.299`. */
export class NumberError extends Error {}

export type Mark = '.' | ',';

/** Digits grouped in thousands or in Indian lakhs, then optional decimals after a different mark. */
const GROUPED = /^([1-9]\d{0,2}([., '’])(?:(?:\d{3}\2)*|(?<=^\d\d?,)(?:\d\d,)+)\d{3})(?:(?!\2)[.,](\d+))?$/;
const PLAIN = /^(\d+|(?=[.,]\d))(?:[.,](\d+))?$/;

/** Full-width characters and special spaces become plain. NFKC alone would also read 12⁹⁹ as 1299. */
const plainText = (text: string): string =>
  text.replace(/[\s\uff00-\uffef]/g, (character) => character.normalize('NFKC')).trim();

/** Reads "12.90", "12,90" or "1.299,00", times 10 ** decimals. "1,299" needs a `thousandsMark`. */
export function parseNumber(text: string, decimals: number, thousandsMark?: Mark): number {
  const typed = plainText(text);
  const grouped = GROUPED.exec(typed);
  const plain = PLAIN.exec(typed);
  const isGrouped = grouped && (!plain || grouped[2] === thousandsMark);
  if (grouped && !isGrouped && !(decimals === 3 && grouped[2] === '.')) {
    const readings = `${typed.replace(/\D/, '')} or ${Number(typed.replace(',', '.'))}`;
    throw new NumberError(`could be ${readings}; write it without a mark for thousands`);
  }
  const [whole, fraction = ''] = isGrouped ? [grouped[1], grouped[3]] : [plain?.[1], plain?.[2]];
  if (whole === undefined) throw new NumberError('is not a number of 0 or more');
  if (/[^0]/.test(fraction.slice(decimals)))
    throw new NumberError(decimals ? `has more than ${decimals} decimals` : 'is not a whole number');
  const number = Number(whole.replace(/\D/g, '') + fraction.padEnd(decimals, '0').slice(0, decimals));
  if (!Number.isSafeInteger(number)) throw new NumberError('is too large');
  return number;
}

function signsOf(currency: string): string[] {
  const symbols = (['symbol', 'narrowSymbol'] as const).flatMap((currencyDisplay) =>
    new Intl.NumberFormat('en', { style: 'currency', currency, currencyDisplay })
      .formatToParts(0)
      .filter((part) => part.type === 'currency')
      .map((part) => part.value),
  );
  return [currency, ...symbols, ...({ CNY: ['元'], JPY: ['円'] }[currency.toUpperCase()] ?? [])];
}

/** Reads a price into minor units. It may carry the currency's own code or symbol, and no other. */
export function parseAmount(text: string, currency: string, thousandsMark?: Mark): number {
  const typed = plainText(text);
  const sign = /^[\p{L}\p{Sc}]+(?=\s*\d)|(?<=\d\s*)[\p{L}\p{Sc}]+$/u.exec(typed)?.[0] ?? '';
  if (sign && !signsOf(currency).some((known) => known.toUpperCase() === sign.toUpperCase()))
    throw new NumberError(`is not an amount in ${currency}`);
  const decimals = decimalsOf(currency);
  // Where there are no decimals, either mark can only group thousands.
  const mark = decimals ? thousandsMark : (/[.,]/.exec(typed)?.[0] as Mark | undefined);
  return parseNumber(typed.replace(sign, ''), decimals, mark);
}
