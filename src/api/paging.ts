import { Arg, type ClassType, Field, Int, ObjectType } from 'type-graphql';
import { badInput } from './errors.js';
import { checked, whole } from './input.js';

/** The largest page, unless a field says otherwise. */
export const MAX_PAGE = 1000;

export interface Page<Node> {
  nodes: Node[];
  nextCursor: string | null;
}

/** The base class of a page of `nodeType`. */
export function PageOf<Node extends object>(nodeType: ClassType<Node>): ClassType<Page<Node>> {
  @ObjectType()
  class NodePage {
    @Field(() => [nodeType], { description: 'Newest first.' })
    nodes!: Node[];

    @Field(() => String, {
      nullable: true,
      description: 'Pass as `after` for the next page. Null on the last page.',
    })
    nextCursor!: string | null;
  }
  return NodePage;
}

export const First = (usual: number, max: number): ReturnType<typeof Arg> =>
  Arg('first', () => Int, { defaultValue: usual, description: `Page size, from 1 to ${max}.` });

export const After = (): ReturnType<typeof Arg> =>
  Arg('after', () => String, { nullable: true, description: 'The `nextCursor` of the previous page.' });

/** One page of a table whose `seq` column grows with each row. */
export class PageRequest {
  readonly belowSeq?: bigint;

  constructor(
    readonly first: number,
    readonly after: string | null | undefined,
    maxFirst: number,
  ) {
    checked('first', whole(1, maxFirst), first);
    if (after == null) return;
    if (!/^\d{1,18}$/.test(after)) throw badInput('after', 'must be the nextCursor of an earlier page');
    this.belowSeq = BigInt(after);
  }

  /** Arguments for Prisma's `findMany`. They ask for one extra row, which shows whether there is a next page. */
  query<Where extends object>(where: Where): { where: Where; orderBy: { seq: 'desc' }; take: number } {
    return {
      where: { ...where, seq: { lt: this.belowSeq } },
      orderBy: { seq: 'desc' },
      take: this.first + 1,
    };
  }

  page<Row extends { seq: bigint | number }, Node>(rows: Row[], toNode: (row: Row) => Node): Page<Node> {
    const shown = rows.slice(0, this.first);
    return {
      nodes: shown.map(toNode),
      nextCursor: rows.length > this.first ? String(shown.at(-1)?.seq) : null,
    };
  }
}
