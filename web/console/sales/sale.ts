import { sum } from '../format.js';
import type { LiveItem } from '../generated.js';

type Counts = Pick<LiveItem, 'stock' | 'remaining'>;

/** The schema allows null because a sale can hide its counts from buyers. The admin always gets them. */
export const unitsOf = <Kind extends keyof Counts>(item: Pick<Counts, Kind>, kind: Kind): number =>
  item[kind] ?? 0;

export const totalUnitsOf = (items: Counts[], kind: keyof Counts): number =>
  sum(items.map((item) => unitsOf(item, kind)));

export const nameOf = ({ product, label }: LiveItem): string =>
  label ? `${product.name}, ${label}` : product.name;
