import { useRef, useState } from 'preact/hooks';
import { isRefusal, type OrderDetails, type Refusal, RequestError } from '../../src/client/index.js';
import type { Setback } from './use-purchase.js';

export interface OrderChange {
  isBusy: boolean;
  setback?: Setback;
  /** The input field that the server rejected. */
  badField?: string;
  /** Resolves to whether the change was made. */
  make(change: () => Promise<OrderDetails | Refusal>): Promise<boolean>;
}

/** Runs one change to an order at a time, and keeps the outcome of the last one. */
export function useOrderChange(): OrderChange {
  const [status, setStatus] = useState<Omit<OrderChange, 'make'>>({ isBusy: false });
  const isRunning = useRef(false);
  return {
    ...status,
    async make(change) {
      if (isRunning.current) return false;
      isRunning.current = true;
      setStatus({ isBusy: true });
      try {
        const result = await change();
        setStatus({ isBusy: false, setback: isRefusal(result) ? result.code : undefined });
        return !isRefusal(result);
      } catch (error) {
        setStatus({
          isBusy: false,
          setback: 'FAULT',
          badField: error instanceof RequestError ? error.field : undefined,
        });
        return false;
      } finally {
        isRunning.current = false;
      }
    },
  };
}
