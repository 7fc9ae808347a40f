import { createHash } from 'node:crypto';
import { Arg } from 'type-graphql';
import { badInput } from '../../api/errors.js';
import { checked, idempotencyKey } from '../../api/input.js';
import { isConflict } from '../../infra/postgres/database-errors.js';

interface Creation<Row> {
  find(idempotencyKey: string): Promise<Row | null>;
  create(columns: { idempotencyKey: string | null; inputDigest: string }): Promise<Row>;
}

/** Creates a row, or returns the one that the same key and input created before. */
export async function createOnce<Row extends { inputDigest: string }>(
  key: string | null | undefined,
  input: object,
  { find, create }: Creation<Row>,
): Promise<Row> {
  const inputDigest = createHash('sha256').update(JSON.stringify(input)).digest('hex');
  if (key == null) return create({ idempotencyKey: null, inputDigest });
  checked('idempotencyKey', idempotencyKey, key);
  try {
    return await create({ idempotencyKey: key, inputDigest });
  } catch (error) {
    const earlier = isConflict(error) && (await find(key));
    if (!earlier) throw error;
    if (earlier.inputDigest !== inputDigest)
      throw badInput('idempotencyKey', 'was already used with other input');
    return earlier;
  }
}

export const CreationKey = (): ReturnType<typeof Arg> =>
  Arg('idempotencyKey', () => String, {
    nullable: true,
    description: 'Makes the call safe to repeat: the same key and input return what was made the first time.',
  });
