export { formatMoney as money } from '../../src/client/amounts.js';

const NUMBER = new Intl.NumberFormat();
const TIME = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium' });
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium' });

export const TIME_ZONE = TIME.resolvedOptions().timeZone;

export const count = (number: number): string => NUMBER.format(number);
export const time = (at: string): string => TIME.format(new Date(at));
export const clock = (atMs: number): string => CLOCK.format(atMs);
export const counted = (number: number, noun: string): string =>
  `${count(number)} ${noun}${number === 1 ? '' : 's'}`;

/** SOLD_OUT is "Sold out". */
export const words = (code: string): string =>
  code.charAt(0) + code.slice(1).toLowerCase().replaceAll('_', ' ');

export function duration(ms: number): string {
  const seconds = Math.max(0, Math.ceil(ms / 1000));
  const [days, hours, minutes] = [seconds / 86_400, (seconds / 3600) % 24, (seconds / 60) % 60].map(
    Math.floor,
  );
  if (days) return `${days} d ${hours} h`;
  if (hours) return `${hours} h ${minutes} min`;
  return minutes ? `${minutes} min ${seconds % 60} s` : `${seconds} s`;
}

export const sum = (numbers: number[]): number => numbers.reduce((total, number) => total + number, 0);
