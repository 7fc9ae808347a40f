import fc from 'fast-check';
import { expect, it } from 'vitest';
import { amountText, parseAmount } from '../dist/src/client/amounts.js';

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
  ...['', '-5', '(5.00)', '1e3', '12 90', '1,2,3', '1,299,00', '12.90.1'].map((text) => [
    text,
    'USD',
    'not a number',
  ]),
])('refuses %j in %s', (text, currency, cause) => {
  expect(() => parseAmount(text, currency)).toThrow(cause);
});

it('reads back every amount that it writes', () => {
  fc.assert(
    fc.property(
      fc.oneof(fc.nat(1_000_000), fc.maxSafeNat()),
      fc.constantFrom('JPY', 'EUR', 'KWD'),
      (amount, currency) => {
        expect(parseAmount(amountText(amount, currency), currency)).toBe(amount);
      },
    ),
  );
});
