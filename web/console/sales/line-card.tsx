import type { JSX } from 'preact';
import { count } from '../format.js';
import { GET_LINE_COUNTS } from '../generated.js';
import { Card, Facts, Loaded } from '../parts/page.js';
import { useQuery } from '../use-query.js';

export const LineCard = ({ id }: { id: string }): JSX.Element => (
  <Card title="The line">
    <Loaded query={useQuery(GET_LINE_COUNTS, { id }, 2000)}>
      {({ waiting, granted, used, missed, left }) => (
        <Facts
          facts={{
            Waiting: count(waiting),
            'Having their turn': count(granted),
            Ordered: count(used),
            'Missed their turn': count(missed),
            'Left the line': count(left),
          }}
        />
      )}
    </Loaded>
  </Card>
);
