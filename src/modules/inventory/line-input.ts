import { Field, ID, InputType, Int } from 'type-graphql';
import { z } from 'zod';
import { type ApiError, badInput } from '../../api/errors.js';
import { distinctBy, listOf, MAX_INT, whole } from '../../api/input.js';
import { type ItemRecord, MAX_ITEMS, type SaleRecord } from '../catalog/index.js';

@InputType({ description: 'Some units of one item.' })
export class LineInput {
  @Field(() => ID, { description: 'An item of this sale.' })
  itemId!: string;

  @Field(() => Int, { defaultValue: 1, description: '1 or more.' })
  quantity!: number;
}

export const linesRule = listOf(
  z.object({ itemId: z.string(), quantity: whole(1, MAX_INT) }),
  1,
  MAX_ITEMS,
).superRefine(distinctBy('itemId'));

/** The item of each of `input.lines`, or the error for the first that the sale lacks. */
export function findItems({ items }: SaleRecord, lines: LineInput[]): ItemRecord[] | ApiError {
  const found = lines.map(({ itemId }) => items.find(({ id }) => id === itemId));
  const index = found.indexOf(undefined);
  return index < 0
    ? (found as ItemRecord[])
    : badInput(`input.lines[${index}].itemId`, 'names no item of this sale');
}
