import { useEffect, useState } from 'preact/hooks';
import { ask, type ResultOperation } from './api.js';

export interface Query<Data> {
  /** The last successful result. A later error does not clear it. */
  data?: Data;
  error?: Error;
  reload(): void;
}

/** Loads now, whenever `subject` changes, and `everyMs` after each answer. */
export function useLoad<Data>(subject: string, load: () => Promise<Data>, everyMs?: number): Query<Data> {
  const [state, setState] = useState<{ subject?: string; data?: Data; error?: Error }>({});
  const [reloads, setReloads] = useState(0);
  useEffect(() => {
    let isWanted = true;
    let timer: number | undefined;
    async function run(): Promise<void> {
      const outcome = await load().then(
        (data) => ({ data, error: undefined }),
        (error: Error) => ({ error }),
      );
      if (!isWanted) return;
      setState((last) => ({ ...(last.subject === subject && last), subject, ...outcome }));
      if (everyMs) timer = setTimeout(run, everyMs);
    }
    void run();
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [subject, reloads]);
  return { ...(state.subject === subject && state), reload: () => setReloads((times) => times + 1) };
}

export const useQuery = <Data, Variables extends object>(
  operation: ResultOperation<Data, Variables>,
  variables: NoInfer<Variables>,
  everyMs?: number,
): Query<Data> => useLoad(operation + JSON.stringify(variables), () => ask(operation, variables), everyMs);

interface Page<Node> {
  nodes: Node[];
  nextCursor: string | null;
}

export interface Pages<Node> extends Query<Page<Node>> {
  newer?(): void;
  older?(): void;
}

/** One page at a time, of an operation that takes `$after`. */
export function usePages<Node, Variables extends { after?: string | null }>(
  operation: ResultOperation<Page<Node>, Variables>,
  variables: NoInfer<Variables>,
  everyMs?: number,
): Pages<Node> {
  const [cursors, setCursors] = useState<string[]>([]);
  const query = useQuery(operation, { ...variables, after: cursors.at(-1) }, everyMs);
  const next = query.data?.nextCursor;
  return {
    ...query,
    newer: cursors.length > 0 ? () => setCursors(cursors.slice(0, -1)) : undefined,
    older: next ? () => setCursors([...cursors, next]) : undefined,
  };
}
