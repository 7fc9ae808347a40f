import fc from 'fast-check';
import { expect, it } from 'vitest';
import { amountText, formatMoney, NumberError, parseAmount } from '../../src/client/amounts.ts';

it.each([
  ['12.90', 'EUR', 1290],
  ['12,9', 'EUR', 1290],
  ['12', 'EUR', 1200],
  ['.5', 'USD', 50],
  ['0.500', 'USD', 50],
  ['1.1', 'USD', 110],
  ['19.9900', 'USD', 1999],
  ['1.299,00 €', 'EUR', 129_900],
  ['1\u202f299,50', 'EUR', 129_950],
  ['$1,299.00', 'USD', 129_900],
  ['1,299,000', 'USD', 129_900_000],
  ["chf 1'299.05", 'CHF', 129_905],
  ['₹1,29,999.00', 'INR', 12_999_900],
  ['￥８９９．５', 'CNY', 89_950],
  ['899元', 'CNY', 89_900],
  ['12,800', 'JPY', 12_800],
  ['12800.00', 'JPY', 12_800],
  ['1.250', 'KWD', 1250],
  ['1200円', 'jpy', 1200],
  ['1.250', 'kwd', 1250],
  ['4990', 'HUF', 499_000],
])('reads %s in %s as %i minor units', (text, currency, minorUnits) => {
  expect(parseAmount(text, currency)).toBe(minorUnits);
});

it.each([
  ['1,299', 'USD', 'could be 1299 or 1.299'],
  ['12.900', 'EUR', 'could be 12900 or 12.9'],
  ['1,250', 'KWD', 'could be 1250 or 1.25'],
  ['0.125', 'USD', 'more than 2 decimals'],
  ['12.5', 'JPY', 'not a whole number'],
  ['$12.90', 'EUR', 'not an amount in EUR'],
  ['12k', 'USD', 'not an amount in USD'],
  ['90071992547409.92', 'USD', 'too large'],
  ...[
    '',
    '-5',
    '(5.00)',
    '1e3',
    '12 90',
    '1,2,3',
    '1,299,00',
    '12.90.1',
    '12⁹⁹',
    '①',
    '12 34 567',
    '1,234,56,789',
  ].map((text) => [text, 'USD', 'not a number']),
])('refuses %j in %s', (text, currency, cause) => {
  expect(() => parseAmount(text, currency)).toThrow(cause);
});

const FUZZ = { seed: 1, numRuns: 3000 };

it('reads back every amount that it writes', () => {
  fc.assert(
    fc.property(
      fc.oneof(fc.nat(1_000_000), fc.maxSafeNat()),
      fc.constantFrom('JPY', 'EUR', 'KWD'),
      (amount, currency) => {
        expect(parseAmount(amountText(amount, currency), currency)).toBe(amount);
      },
    ),
    FUZZ,
  );
});

it('formats money for a code in any case', () => {
  expect(formatMoney(1200, 'jpy', 'en')).toBe('¥1,200');
});

/** The amount, or undefined for a refusal that names its cause. */
function amountOrRefusal(text, currency) {
  try {
    return parseAmount(text, currency);
  } catch (error) {
    if (!(error instanceof NumberError)) throw error;
  }
}

it("reads a price in any locale's format as that price, or refuses it", () => {
  const locales = fc.constantFrom(
    ...'en de fr de-CH en-IN es pt-BR nl sv pl ja zh ko ru ar-EG he'.split(' '),
  );
  fc.assert(
    fc.property(
      fc.oneof(fc.nat(2000), fc.nat(2_000_000), fc.nat()),
      fc.constantFrom('JPY', 'EUR', 'USD', 'INR', 'KWD'),
      locales,
      (amount, currency, locale) => {
        const read = amountOrRefusal(formatMoney(amount, currency, locale), currency);
        expect(locale === 'en' ? [amount] : [amount, undefined]).toContain(read);
      },
    ),
    FUZZ,
  );
});

it('never reads digits that were not typed, or drops any but zeros', () => {
  const significant = (text) => text.replace(/\D/g, '').replace(/^0+|0+$/g, '');
  fc.assert(
    fc.property(
      fc.string({ unit: fc.constantFrom(..."000123.,,' -+e€$²½\u00a0"), maxLength: 9 }),
      fc.constantFrom('JPY', 'EUR', 'KWD'),
      (text, currency) => {
        const read = amountOrRefusal(text, currency);
        if (read === undefined) return;
        expect(text).not.toMatch(/[-+e$²½]/);
        expect(significant(String(read))).toBe(significant(text));
      },
    ),
    FUZZ,
  );
});
