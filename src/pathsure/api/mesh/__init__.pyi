from .inputs import routing as routing
from .predicting import backtest as backtest
from .predicting import predict as predict
from .selecting import select as select
