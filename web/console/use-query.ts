import { useEffect, useState } from 'preact/hooks';
import { ask } from './api.js';

export interface Query<Data> {
  /** The last answer, which stays through a later error. */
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

export const useQuery = <Data>(operation: string, variables: object = {}, everyMs?: number): Query<Data> =>
  useLoad(operation + JSON.stringify(variables), () => ask<Data>(operation, variables), everyMs);

export interface Pages<Node> extends Query<{ nodes: Node[]; nextCursor: string | null }> {
  newer?(): void;
  older?(): void;
}

/** One page at a time, of an operation that takes `$after`. */
export function usePages<Node>(operation: string, variables: object = {}, everyMs?: number): Pages<Node> {
  const [cursors, setCursors] = useState<string[]>([]);
  const query: Pages<Node> = useQuery(operation, { ...variables, after: cursors.at(-1) }, everyMs);
  const next = query.data?.nextCursor;
  return {
    ...query,
    newer: cursors.length > 0 ? () => setCursors(cursors.slice(0, -1)) : undefined,
    older: next ? () => setCursors([...cursors, next]) : undefined,
  };
}
