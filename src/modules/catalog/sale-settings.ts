import { type ClassType, Field, InputType, Int, ObjectType } from 'type-graphql';
import { z } from 'zod';
import { MAX_INT, whole } from '../../api/input.js';

const MAX_SECONDS = 30 * 86_400;

interface Setting {
  type: typeof Int | typeof Boolean;
  rule: z.ZodType;
  /** Without one, the setting is null unless it is given. */
  defaultValue?: number | boolean;
  description: string;
  /** The description in `SaleChanges`. */
  onChange: string;
}

/**
 * A sale's numbers and flags. Each is a field of `SaleInput`, `SaleChanges`, `Sale` and `SaleRecord`, and so of sale
 * files too. Each needs a field of the same name in schema.prisma, whose column has that name in snake case.
 */
const SETTINGS = {
  hideCounts: {
    type: Boolean,
    rule: z.boolean(),
    defaultValue: false,
    description: 'If true, only the admin sees stock and remaining. The public sees availability.',
    onChange: 'May change at any time.',
  },
  limitPerBuyer: {
    type: Int,
    rule: whole(1, MAX_INT),
    defaultValue: 1,
    description: "Units across all of the sale's items, counting held and paid orders.",
    onChange: 'Once the sale is open, or anyone has joined its fair line, it can only rise.',
  },
  holdSeconds: {
    type: Int,
    rule: whole(1, MAX_SECONDS),
    defaultValue: 900,
    description: 'The time from a new order to its payBy; at most 30 days.',
    onChange: 'Applies to later orders.',
  },
  maxAbandonedHolds: {
    type: Int,
    rule: whole(1, MAX_INT),
    defaultValue: 3,
    description:
      'How many unpaid orders one buyer or person may cancel or let expire. After that, they get LIMIT_REACHED.',
    onChange: 'May change at any time.',
  },
  turnSeconds: {
    type: Int,
    rule: whole(1, MAX_SECONDS),
    defaultValue: 120,
    description: 'With FAIR_LINE: how long an admitted buyer has to order; at most 30 days.',
    onChange: 'Applies to later turns.',
  },
  turnsPerSecond: {
    type: Int,
    rule: whole(1, 100_000).nullish(),
    description: 'With FAIR_LINE: the most turns that start in a second. Null means no cap.',
    onChange: 'May change at any time. Null lifts the cap.',
  },
  allowProofOfWork: {
    type: Boolean,
    rule: z.boolean(),
    defaultValue: false,
    description: 'Lets any buyer choose PROOF_OF_WORK instead. This helps blind buyers, but also scripts.',
    onChange: 'Applies to later challenges.',
  },
  minAnswerMs: {
    type: Int,
    rule: whole(0, 60_000),
    defaultValue: 2000,
    description: 'The least time between getting a challenge and answering it; at most 60,000.',
    onChange: 'Applies to later challenges.',
  },
  answerSpreadMs: {
    type: Int,
    rule: whole(0, 60_000),
    defaultValue: 3000,
    description:
      'Each buyer waits a random extra time, up to this much. Asking again does not change it. At most 60,000.',
    onChange: 'Applies to later challenges.',
  },
} satisfies Record<string, Setting>;

type Name = keyof typeof SETTINGS;
export type SaleSettings = { [Key in Name]: Exclude<z.infer<(typeof SETTINGS)[Key]['rule']>, undefined> };

export const settingEntries = Object.entries(SETTINGS) as [Name, Setting][];

export const settingRules = Object.fromEntries(settingEntries.map(([name, { rule }]) => [name, rule])) as {
  [Key in Name]: (typeof SETTINGS)[Key]['rule'];
};

/** A base class with a GraphQL field for each setting. */
export function settingFields<Fields extends object = SaleSettings>(
  use: 'Sale' | 'SaleInput' | 'SaleChanges',
): ClassType<Fields> {
  class Base {}
  for (const [name, { type, defaultValue, description, onChange }] of settingEntries) {
    const nullable = defaultValue === undefined;
    const options = {
      Sale: { description, nullable },
      SaleInput: { description, nullable, defaultValue },
      SaleChanges: { description: onChange, nullable: true },
    };
    Field(() => type, options[use])(Base.prototype, name);
  }
  (use === 'Sale' ? ObjectType : InputType)(`${use}Settings`)(Base);
  return Base as ClassType<Fields>;
}
